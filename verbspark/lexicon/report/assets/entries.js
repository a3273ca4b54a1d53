"use strict";
// The pages of a verb, a class and a word, and the indexes of verbs and classes.

const INITIAL_SENSE_COUNT = 8;
const CONTEXT_CONNECTIVES = new Map(
  Object.entries({ next: "", before: "…", after: "…", conj: "and/or" }),
);
// The dependency relations of thesaurus contexts, other than the slots.
const RELATION_TITLES = new Map(
  Object.entries({
    modifier: "amod nn compound nmod advmod npadvmod",
    determiner: "det predet",
    possessor: "poss",
    number: "num nummod",
    apposition: "appos",
    particle: "prt",
    preposition: "prep case",
    auxiliary: "aux auxpass cop",
    conjunction: "cc mark",
    clause: "acl advcl rcmod relcl vmod partmod infmod",
  }).flatMap(([title, relations]) => relations.split(" ").map((relation) => [relation, title])),
);

/** Return the label of `sense` without the verb `name` that heads it, unless that is all of it. */
function shortenLabel({ label, name }, verb) {
  const suffix = !name && label.startsWith(verb) && label.slice(verb.length);
  return suffix ? suffix.replace(/^( \+ |: | )/, "") : label;
}

/** Return a note on `senseId`, which the verb's entry lacks. */
async function describeMissingSense(senseId) {
  const changeTables = hasPage("changes") ? await loadData("changes") : [];
  const row = changeTables
    .find(({ change }) => change === "vanished")
    ?.rows.find(({ sense }) => sense === senseId);
  const notice = (...content) => createElement("p.notice", { role: "status" }, content);
  if (!row) return notice(`This lexicon has no sense ${senseId}.`);
  return notice(
    `${senseId}${row.label ? ` (${row.label})` : ""} has vanished. `,
    `It had ${formatCount(row.old_count, "instance")} in the run before. `,
    renderLink("All changes", "changes"),
  );
}

async function renderVerbSidebar(verb, senses, initialCount) {
  const [verbSection, phrasalSection, readings] = await Promise.all([
    loadSection("verbs"),
    loadSection("phrasal"),
    loadThesaurusReadings(verb),
  ]);
  const renderSense = (sense) => {
    const link = renderSenseLink(sense, renderLabel(shortenLabel(sense, verb)));
    return setBarWidth(renderValueRow(link, formatPercent(sense.share)), sense.share);
  };
  const phrasalRows = phrasalSection.rowsByCount.filter(
    (row) => phrasalSection.columns.verb[row] === verb,
  );
  const similarVerbs = readings
    .filter(({ pos }) => pos === "verb")
    .flatMap((reading) => reading.neighbours.map(({ word }) => word))
    .filter((word) => verbSection.hasKey(word));
  return createElement(
    "aside",
    createElement(
      "nav",
      { "aria-label": "Senses" },
      createElement("h2", "Senses"),
      renderPaginatedList("ol.shares", senses, renderSense, initialCount),
    ),
    phrasalRows.length > 0 && [
      createElement("h2", "Phrasal verbs"),
      renderVerbList(phrasalSection, phrasalRows, 8),
    ],
    similarVerbs.length > 0 && [
      createElement("h2", "Similar verbs"),
      createElement("p.similar", renderVerbLinks(similarVerbs)),
    ],
  );
}

/** `name` is a lemma, or anything else that `findHeadwords` accepts. */
async function renderVerbPage(name, selectedSenseId) {
  if (!name) return renderVerbIndexPage();
  const [headword, ...otherHeadwords] = await findHeadwords(name);
  if (!headword) {
    const notice = selectedSenseId && (await describeMissingSense(selectedSenseId));
    return renderNotFoundPage("verb", name, notice);
  }
  const [verb, classSection, phrasalSection] = await Promise.all([
    loadEntry("verbs", headword.verb),
    loadSection("classes"),
    loadSection("phrasal"),
  ]);
  if (headword.entryType === "sense") selectedSenseId = headword.name;
  let senses = verb.senses.map((sense) => previewEntry({ ...sense, verb: verb.verb }));
  const phrasalVerb =
    headword.entryType === "phrasal verb" &&
    phrasalSection.getRow(phrasalSection.keys.indexOf(headword.name));
  if (phrasalVerb) {
    senses = phrasalVerb.senses.map((senseId, index) => ({
      ...senses.find(({ sense }) => sense === senseId),
      particleNote: `${formatNumber(phrasalVerb.sense_counts[index])} with “${phrasalVerb.particle}”`,
    }));
  }
  const selectedIndex = senses.findIndex((sense) => sense.sense === selectedSenseId);
  const initialCount = Math.max(INITIAL_SENSE_COUNT, selectedIndex + 1);
  const renderCard = (sense) =>
    renderSenseCard(verb, sense, classSection, sense.sense === selectedSenseId);
  const cards = renderPaginatedList("div", senses, renderCard, initialCount, { pageSize: 20 });
  const otherVerbs = otherHeadwords.map((other) => other.name);
  return [
    renderHeading(
      phrasalVerb ? "phrasal verb" : "verb",
      phrasalVerb ? phrasalVerb.name : verb.verb,
      formatCount((phrasalVerb || verb).count, "instance"),
      formatCount(senses.length, "sense"),
      phrasalVerb && renderLink(`all of ${verb.verb}`, "verb", verb.verb),
      renderLink("compare", "pair", verb.verb),
      otherVerbs.length > 0 && ["see also ", renderVerbLinks(otherVerbs)],
    ),
    selectedSenseId && selectedIndex < 0 && (await describeMissingSense(selectedSenseId)),
    !phrasalVerb && renderVerbControls(verb),
    createElement(
      "div.entry",
      await renderVerbSidebar(verb.verb, senses, initialCount),
      createElement("div", cards, renderNewSenseCards(verb, classSection)),
    ),
  ];
}

function renderSenseCard(verb, sense, classSection, isSelected) {
  const renderNeighbour = (neighbour) => {
    const link = renderSenseLink(neighbour);
    link.title = `${neighbour.label} (cosine ${neighbour.similarity.toFixed(2)})`;
    return link;
  };
  const className = classSection.columns.name[classSection.keys.indexOf(sense.verb_class)];
  const renderFiller = (slot, filler) => renderFillerLinesLink(sense, slot, filler);
  const renderEditableExample = (example) =>
    renderExample(example, renderExampleControls(example, verb, sense.sense));
  return createElement(
    isSelected ? "article.sense.selected" : "article.sense",
    { tabindex: -1, "aria-label": sense.sense, "data-owner": `card ${sense.sense}` },
    createElement(
      "div.title",
      createElement("h2", renderSenseLink(sense, renderLabel(sense.label))),
      createElement(
        "p",
        createElement("b", formatPercent(sense.share)),
        ` ${formatNumber(sense.count)} · `,
        sense.particleNote && `${sense.particleNote} · `,
        renderIsolatedText(sense.sense),
      ),
    ),
    renderAnnotations(sense),
    renderSenseControls(verb, sense, classSection),
    renderFrameList(sense.frames, sense.count),
    renderSketch(sense, renderFiller, 6, 4),
    sense.examples.length > 0 &&
      renderPaginatedList("ul.examples", sense.examples, renderEditableExample, 3),
    renderDescriptionList(
      classSection.hasKey(sense.verb_class) && [
        "Class",
        [
          createElement("b.class", renderLink(sense.verb_class, "class", sense.verb_class)),
          className && ` (${className})`,
          sense.class_mates.length > 0 && " with ",
          renderVerbLinks(sense.class_mates),
        ],
      ],
      ["Nearest", insertSeparators(sense.neighbours.map(renderNeighbour))],
    ),
  );
}

async function renderClassPage(name) {
  if (!name) return renderClassIndexPage();
  const classSection = await loadSection("classes");
  if (!classSection.hasKey(name)) return renderNotFoundPage("class", name);
  const verbClass = previewEntry(await classSection.loadEntry(name));
  const { label, count, members, frames, verbnet } = verbClass;
  const renderMember = (member) => {
    const link = renderSenseLink(member, renderSenseLabel(member));
    const row = renderValueRow(link, formatNumber(member.count));
    return setBarWidth(row, member.count / members[0].count);
  };
  return [
    renderHeading(
      "class",
      verbClass.name ?? label.split(" + ")[0],
      createElement("b", name),
      formatCount(new Set(members.map((member) => member.verb)).size, "verb"),
      formatCount(members.length, "sense"),
      formatCount(count, "instance"),
    ),
    renderAnnotations(verbClass),
    renderClassControls(verbClass, classSection),
    verbnet &&
      renderDescriptionList([
        "Nearest VerbNet class",
        [createElement("b", verbnet.name), ", which also has ", renderVerbLinks(verbnet.verbs)],
      ]),
    renderSection(
      "What unites them",
      renderNote("Frames and fillers that many of the members have come first."),
      renderFrameList(frames, count),
      renderSketch(verbClass, (_, filler) => renderFillerLink(filler), 8, 5),
    ),
    renderSection("Members", renderPaginatedList("ol.shares.members", members, renderMember, 60)),
  ];
}

/** Return a reading for each part of speech of `word`, or [] if the run has no thesaurus. */
async function loadThesaurusReadings(word) {
  return (hasPage("thesaurus") && (await loadEntry("thesaurus", word))?.readings) || [];
}

/** Convert a thesaurus context, such as `prep_of-of:expenditure`, to `expenditure of ~`. */
function formatContext(context) {
  const [, relation, inverseSuffix, lemma] = context.match(/^(.*?)(-of)?:(.*)$/s);
  const preposition = relation.startsWith("prep_") && relation.slice(5).replaceAll("_", " ");
  const connective = preposition || CONTEXT_CONNECTIVES.get(relation);
  if (connective !== undefined) {
    const words = ["~", connective, lemma].filter(Boolean);
    return (inverseSuffix || relation === "before" ? words.reverse() : words).join(" ");
  }
  const isSlot = Object.hasOwn(overview.slot_titles, relation);
  const title = isSlot ? getSlotTitle(relation) : (RELATION_TITLES.get(relation) ?? "dependent");
  return inverseSuffix ? `${title} of ${lemma}` : `${title}: ${lemma}`;
}

function renderThesaurusReading({ pos, neighbours }, verbSection) {
  const rows = neighbours.map(({ word, similarity, shared }) => [
    renderLink(word, pos === "verb" && verbSection.hasKey(word) ? "verb" : "word", word),
    similarity.toFixed(2),
    shared.map(formatContext).join("; "),
  ]);
  const table = renderTable(["word", "similarity", "shared contexts"], rows);
  return renderSection(`Similar words (${pos})`, renderNote("~ stands for either word."), table);
}

async function renderWordPage(name) {
  if (!name) return renderSearchPage();
  const [word, verbSection, readings] = await Promise.all([
    loadEntry("words", name),
    loadSection("verbs"),
    loadThesaurusReadings(name),
  ]);
  if (!word && !readings.length) return renderNotFoundPage("word", name);
  const renderUse = (use) => renderScoredRow(renderSenseLink(use), use);
  const renderSlot = ({ slot, title, count, senses }) => {
    const heading = slot.startsWith("prep_") ? `${title.slice(1, -1)} ${name}` : `as ${title}`;
    return renderSlotColumn(heading, formatNumber(count), senses, renderUse, 12);
  };
  return [
    renderHeading(
      "word",
      name,
      word
        ? `${formatCount(word.count, "time")} as an argument`
        : `${formatCount((await loadEntry("thesaurus", name)).count, "time")} in the corpus`,
      verbSection.hasKey(name) && renderLink("also a verb", "verb", name),
    ),
    word &&
      renderSection(
        "Senses that take it",
        renderPaginatedList("div.sketch", word.slots, renderSlot, 6, { noun: "slot" }),
      ),
    readings.map((reading) => renderThesaurusReading(reading, verbSection)),
  ];
}

/** List the verbs that start with `selectedInitial` or, without it, all verbs by count. */
async function renderVerbIndexPage(selectedInitial) {
  const sections = await Promise.all(["verbs", "phrasal"].map(loadSection));
  const headwords = new Section("headwords", {
    key: "name",
    columns: {
      name: sections.flatMap(({ keys }) => keys),
      count: sections.flatMap(({ columns }) => columns.count),
    },
  });
  const { keys } = headwords;
  const initials = keys.map((name) => [...name][0]);
  const rows = selectedInitial
    ? [...initials.keys()].filter((row) => initials[row] === selectedInitial)
    : headwords.rowsByCount;
  if (selectedInitial) rows.sort((a, b) => (keys[a] < keys[b] ? -1 : 1));
  const phrasalCount = rows.filter((row) => row >= sections[0].keys.length).length;
  const renderInitial = (initial) =>
    initial ? renderLink(initial, "verbs", initial) : renderLink("by count", "verbs");
  return [
    renderHeading(
      "index",
      selectedInitial ? `Verbs in ${selectedInitial}` : "Verbs",
      formatCount(rows.length - phrasalCount, "verb"),
      phrasalCount > 0 && formatCount(phrasalCount, "phrasal verb"),
    ),
    renderPaginatedList("nav.initials", ["", ...new Set(initials)], renderInitial, 200),
    renderVerbList(headwords, rows, 300),
  ];
}

async function renderClassIndexPage() {
  const classSection = await loadSection("classes");
  return [
    renderHeading("index", "Classes", formatCount(classSection.keys.length, "class", "classes")),
    renderClassList(classSection, classSection.rowsByCount, 200),
  ];
}

async function renderNotFoundPage(entryType, name, notice) {
  const prefix = [...name].slice(0, 3).join("");
  return [
    renderHeading("not found", name, `This report has no page for this ${entryType}.`),
    notice,
    renderSearchResults(await searchAllSections(prefix)),
  ];
}
