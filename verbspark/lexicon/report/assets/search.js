"use strict";
// Incremental search over verbs, fillers and classes.

// The types of entry, by section. A word that two sections have gets the count of the first.
const ENTRY_TYPES = { verbs: "verb", words: "word", thesaurus: "word", classes: "class" };
// Matches are sorted by rank, and then by count.
const RANKS = { lemma: 0, form: 1, prefix: 2, label: 3, substring: 4 };

/** Remove case and diacritics from `text`, so that `uber` matches `überlegen`. */
const normalizeText = (text) =>
  text
    .toLowerCase()
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "");

const getNormalizedKeys = (section) => (section.normalizedKeys ??= section.keys.map(normalizeText));

/** Return the value of `RANKS` with which `row` of `section` matches `query`, or null. */
function computeMatchRank(section, row, query) {
  const key = getNormalizedKeys(section)[row];
  if (key === query) return section.name === "verbs" ? RANKS.lemma : RANKS.form;
  if (key.startsWith(query)) return RANKS.prefix;
  section.normalizedLabels ??= (section.columns.label ?? []).map(
    (label) => ` ${normalizeText(label)}`,
  );
  if (section.normalizedLabels[row]?.includes(` ${query}`)) return RANKS.label;
  return query.length > 2 && key.includes(query) ? RANKS.substring : null;
}

function searchSection(section, query) {
  const entryType = ENTRY_TYPES[section.name];
  return section.keys.flatMap((name, row) => {
    const rank = computeMatchRank(section, row, query);
    if (rank === null) return [];
    const [count, label] = [section.columns.count[row], section.columns.label?.[row]];
    return [{ entryType, name, verb: entryType === "verb" && name, rank, count, label }];
  });
}

/** Return a match for each verb of which the normalised `query` is the lemma or a form. */
function findLemmas(query, verbSection, formSection) {
  const findRows = (section) =>
    getNormalizedKeys(section).flatMap((key, row) => (key === query ? [section.getRow(row)] : []));
  const buildMatch = ({ verb, form, count: formCount }) => ({
    entryType: "verb",
    name: verb,
    verb,
    label: form && `(${form})`,
    rank: form ? RANKS.form : RANKS.lemma,
    count: verbSection.columns.count[verbSection.keys.indexOf(verb)],
    formCount,
  });
  return [...findRows(verbSection), ...findRows(formSection)].map(buildMatch);
}

/** Return the matches of the normalised `query` among verbs, their forms and phrasal verbs. */
async function searchVerbs(query) {
  const [verbSection, formSection, phrasalSection] = await Promise.all(
    ["verbs", "forms", "phrasal"].map(loadSection),
  );
  const matches = [
    ...findLemmas(query, verbSection, formSection),
    ...searchSection(verbSection, query),
  ];
  for (const { index } of [...`${query} `.matchAll(/[ _-]/g)].slice(0, 5)) {
    const particlePrefix = query.slice(index + 1);
    for (const lemma of findLemmas(query.slice(0, index), verbSection, formSection)) {
      phrasalSection.columns.verb.forEach((verb, row) => {
        if (verb !== lemma.verb) return;
        const { name, particle, count } = phrasalSection.getRow(row);
        if (!normalizeText(particle).startsWith(particlePrefix)) return;
        const rank = normalizeText(particle) === particlePrefix ? lemma.rank : RANKS.prefix;
        matches.push({ entryType: "phrasal verb", name, verb, rank, count, route: ["verb", name] });
      });
      // "look after" has a preposition and no particle, and leads to "look".
      if (particlePrefix) matches.push({ ...lemma, rank: RANKS.substring });
    }
  }
  return matches;
}

/** Return the matches of the normalised `query` among sense ids, such as `raise.2`. */
async function searchSenses(query) {
  const verbSection = await loadSection("verbs");
  const verbQuery = query.slice(0, Math.max(query.lastIndexOf("."), 0));
  const verbs = verbSection.keys.filter(
    (_, row) => getNormalizedKeys(verbSection)[row] === verbQuery,
  );
  const entries = await Promise.all(verbs.map((verb) => verbSection.loadEntry(verb)));
  return entries.flatMap(({ verb, senses }) =>
    senses
      .filter(({ sense }) => normalizeText(sense).startsWith(query))
      .map(({ sense: name, label, count }) => {
        const rank = normalizeText(name) === query ? RANKS.lemma : RANKS.prefix;
        return { entryType: "sense", name, verb, label, rank, count, route: ["verb", verb, name] };
      }),
  );
}

/** Return every match of `text` among the headwords and `sectionNames`, best first. */
async function searchSections(text, sectionNames) {
  const query = normalizeText(text.trim().replace(/\s+/g, " "));
  if (!query) return [];
  const searchOther = async (name) => searchSection(await loadSection(name), query);
  const results = [searchVerbs(query), searchSenses(query), ...sectionNames.map(searchOther)];
  const matchesByHref = new Map();
  for (const match of (await Promise.all(results)).flat()) {
    const href = buildRoute(...(match.route ?? [match.entryType, match.name]));
    if (!(matchesByHref.get(href)?.rank <= match.rank)) matchesByHref.set(href, { ...match, href });
  }
  // Verbs are boosted by a finite factor, since parse errors make nouns such as "money" rare verbs.
  const getWeight = ({ verb, count, formCount }) => (verb ? 10 : 1) * (formCount ?? count);
  const getGroup = ({ rank }) => Math.max(rank, RANKS.form);
  const matches = [...matchesByHref.values()];
  matches.sort((a, b) => getGroup(a) - getGroup(b) || getWeight(b) - getWeight(a));
  // As in the terminal, a lemma precedes the other verbs of which it is a form.
  const firstVerbIndex = matches.findIndex(({ verb }) => verb);
  const lemmas = matches.filter(({ rank }) => rank === RANKS.lemma);
  const lemma = lemmas.find(({ name }) => name === text.trim().toLowerCase()) ?? lemmas[0];
  if (lemma) matches.splice(firstVerbIndex, 0, ...matches.splice(matches.indexOf(lemma), 1));
  return matches;
}

/** Return the matches of `text` that are exact: a lemma, a form, a phrasal verb or a sense id. */
const findHeadwords = async (text) =>
  (await searchSections(text, [])).filter(({ rank }) => rank <= RANKS.form);

async function searchAllSections(text) {
  await loadOverview();
  return searchSections(text, ["words", "classes", ...["thesaurus"].filter(hasPage)]);
}

const renderMatch = ({ entryType, name, label, count }) => [
  createElement(
    "span",
    createElement("b", renderIsolatedText(name)),
    label && [" ", renderIsolatedText(label)],
  ),
  entryType && renderSmall(`${entryType} · ${formatNumber(count)}`),
];

function renderSearchResults(matches) {
  const renderResult = (match) =>
    createElement("li", createElement("a", { href: match.href }, renderMatch(match)));
  if (!matches.length) return renderNote("Nothing matches.");
  return renderPaginatedList("ul.results", matches, renderResult, 100);
}

async function renderSearchPage(text = "") {
  if (!text.trim()) {
    return renderHeading(
      "search",
      "Search",
      "Type a verb, an argument or a class in the search box.",
    );
  }
  const matches = await searchAllSections(text);
  const heading = renderHeading("search", text, formatCount(matches.length, "result"));
  return [heading, renderSearchResults(matches)];
}

/** A combobox whose options are `await findMatches(text)`. Each match needs an `href`. */
function renderSearchBox(id, placeholder, findMatches, value = "") {
  const input = createElement("input", {
    id,
    value,
    type: "search",
    role: "combobox",
    dir: "auto",
    placeholder,
    autocomplete: "off",
    autocapitalize: "none",
    spellcheck: "false",
    "aria-label": placeholder,
    "aria-autocomplete": "list",
    "aria-controls": `${id}-options`,
    "aria-expanded": "false",
  });
  const listbox = createElement("ul.options", {
    id: `${id}-options`,
    role: "listbox",
    hidden: "",
    tabindex: -1,
  });
  let [matches, activeIndex, pendingUpdate] = [[], 0, null];

  const setExpanded = (isExpanded) => {
    listbox.hidden = !isExpanded;
    input.setAttribute("aria-expanded", isExpanded);
  };
  const activateOption = (index) => {
    activeIndex = (index + matches.length) % matches.length;
    [...listbox.children].forEach((option, optionIndex) =>
      option.setAttribute("aria-selected", optionIndex === activeIndex),
    );
    input.setAttribute("aria-activedescendant", `${id}-${activeIndex}`);
    // `scrollIntoView` would also scroll the page.
    const { offsetTop, offsetHeight } = listbox.children[activeIndex];
    const minScrollTop = offsetTop + offsetHeight - listbox.clientHeight;
    listbox.scrollTop = Math.min(Math.max(listbox.scrollTop, minScrollTop), offsetTop);
  };
  const navigateToMatch = ({ href }) => {
    setExpanded(false);
    navigateTo(href);
  };
  const renderOption = (match, index) => {
    const attributes = { id: `${id}-${index}`, role: "option" };
    const option = createElement("li", attributes, renderMatch(match));
    option.addEventListener("click", () => navigateToMatch(match));
    return option;
  };
  const updateOptions = async () => {
    const text = input.value;
    let message = "Nothing matches.";
    const newMatches = await findMatches(text).catch((error) => {
      message = error.message;
      return [];
    });
    if (text !== input.value) return; // superseded by later input
    matches = newMatches;
    listbox.replaceChildren(
      ...(matches.length ? matches.map(renderOption) : [createElement("li", message)]),
    );
    setExpanded(text.trim() !== "" && document.activeElement === input);
    if (matches.length) activateOption(0);
  };

  input.addEventListener("input", () => (pendingUpdate = updateOptions()));
  input.addEventListener("focus", () => input.select());
  input.addEventListener("blur", () => setExpanded(false));
  listbox.addEventListener("mousedown", (event) => event.preventDefault()); // keeps `input` focused
  input.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && matches.length) {
      event.preventDefault();
      activateOption(listbox.hidden ? activeIndex : activeIndex + step);
      setExpanded(true);
    } else if (event.key === "Escape") {
      setExpanded(false);
    } else if (event.key === "Enter" && !event.isComposing) {
      await pendingUpdate;
      if (matches.length) navigateToMatch(matches[activeIndex]);
    }
  });
  return createElement("div.search-box", input, listbox);
}
