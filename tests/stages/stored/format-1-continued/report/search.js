"use strict";
// Search as you type, by verb, filler and class.

const KINDS = { verbs: "verb", words: "word", thesaurus: "word", classes: "class" };

/** Without case or accents, so that `uber` finds `überlegen`. */
const folded = (text) =>
  text
    .toLowerCase()
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "");

/** 0 for the name itself, 1 for its start, 2 for a word of a class's label, 3 for any other part. */
function closeness(index, row, typed) {
  const name = (index.folded ??= index.keys.map(folded))[row];
  if (name.startsWith(typed)) return name === typed ? 0 : 1;
  const labels = (index.labels ??= index.columns.label?.map((text) => ` ${folded(text)}`) ?? []);
  if (labels[row]?.includes(` ${typed}`)) return 2;
  return typed.length > 2 && name.includes(typed) ? 3 : null;
}

/** The best `most` of each section, closest first. */
async function matches(text, names, most) {
  const typed = folded(text.trim());
  if (!typed) return [];
  const found = new Map();
  for (const index of await Promise.all(names.map(section))) {
    const ranked = [[], [], [], []];
    for (const row of index.byCount) ranked[closeness(index, row, typed)]?.push(row);
    for (const [rank, row] of ranked
      .flatMap((rows, n) => rows.slice(0, most).map((r) => [n, r]))
      .slice(0, most)) {
      const [kind, name] = [KINDS[index.name], index.keys[row]];
      const href = route(kind, name);
      const match = {
        kind,
        name,
        href,
        rank,
        count: index.columns.count[row],
        label: index.columns.label?.[row],
      };
      if (!found.has(href)) found.set(href, match);
    }
  }
  // "money" is a verb in a few misparsed sentences, but whoever types it wants the noun.
  const weight = ({ kind, count }) => (kind === "verb" ? 10 * count : count);
  return [...found.values()].sort((a, b) => a.rank - b.rank || weight(b) - weight(a));
}

async function searchAll(text, most) {
  const { pages } = await load("overview");
  return matches(
    text,
    ["verbs", "words", "classes", ...pages.filter((page) => page === "thesaurus")],
    most,
  );
}

const describe = ({ kind, name, label, count }) => [
  h("span", h("b", h("bdi", name)), label && [" ", h("bdi", label)]),
  kind && h("small", `${kind} · ${number(count)}`),
];

async function results(text) {
  const found = await searchAll(text, 100);
  const item = (match) => h("li", h("a", { href: match.href }, describe(match)));
  return found.length ? h("ul.results", found.map(item)) : note("Nothing matches.");
}

const searchPage = async (text = "") => [heading("search", text || "Search"), await results(text)];

/** A text box that offers `await find(text)`, each with an `href`. */
function searchBox(id, prompt, find, value = "") {
  const input = h("input", {
    id,
    value,
    type: "search",
    role: "combobox",
    dir: "auto",
    placeholder: prompt,
    autocomplete: "off",
    autocapitalize: "none",
    spellcheck: "false",
    "aria-label": prompt,
    "aria-autocomplete": "list",
    "aria-controls": `${id}-options`,
    "aria-expanded": "false",
  });
  const list = h("ul.options", { id: `${id}-options`, role: "listbox", hidden: "", tabindex: -1 });
  let [found, active, searching] = [[], 0, null];

  const open = (isOpen) => {
    list.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
  };
  const activate = (n) => {
    active = (n + found.length) % found.length;
    [...list.children].forEach((option, place) =>
      option.setAttribute("aria-selected", place === active),
    );
    input.setAttribute("aria-activedescendant", `${id}-${active}`);
    list.children[active].scrollIntoView({ block: "nearest" });
  };
  const go = ({ href }) => {
    open(false);
    location.hash = href;
  };
  const search = async () => {
    const text = input.value;
    const latest = await find(text);
    if (text !== input.value) return;
    found = latest;
    const option = (match, n) => {
      const item = h("li", { id: `${id}-${n}`, role: "option" }, describe(match));
      item.addEventListener("click", () => go(match));
      return item;
    };
    list.replaceChildren(...(found.length ? found.map(option) : [h("li", "Nothing matches.")]));
    open(text.trim() !== "" && document.activeElement === input);
    if (found.length) activate(0);
  };

  input.addEventListener("input", () => (searching = search()));
  input.addEventListener("focus", () => input.select());
  input.addEventListener("blur", () => open(false));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus in the box
  input.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && found.length) {
      event.preventDefault();
      activate(list.hidden ? active : active + step);
      open(true);
    } else if (event.key === "Escape") {
      open(false);
    } else if (event.key === "Enter" && !event.isComposing) {
      await searching;
      if (found.length) go(found[active]);
    }
  });
  return h("div.box", input, list);
}
