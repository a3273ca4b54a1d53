"use strict";
// Pieces that several pages show.

const isWord = (filler) => !/^<\w+>$/.test(filler);
// A clause's column would say no more than the frames do.
const isWorthAColumn = (slot) => slot.fillers.some(({ filler }) => filler !== "<ccomp>");
const senseName = ({ verb, sense }) =>
  sense.startsWith(verb) ? [verb, h("small", sense.slice(verb.length))] : sense;
const senseLink = (sense, text = senseName(sense)) => link(text, "verb", sense.verb, sense.sense);
const fillerLink = (filler) => (isWord(filler) ? link(filler, "word", filler) : h("i", filler));
const note = (...text) => h("p.note", text);
const titled = (title, ...body) => h("section", h("h2", title), body);

function heading(kind, title, ...facts) {
  document.title = `${title} · verbspark`;
  const line = separated(facts.filter(Boolean), " · ");
  return h("div.heading", h("p.kind", kind), h("h1", { dir: "auto" }, title), h("p.facts", line));
}

/** "run + object: company, business", with the part after the colon set apart. */
function label(text) {
  const colon = text.indexOf(": ");
  if (colon < 0) return h("bdi", text);
  return h(
    "span",
    h("bdi", text.slice(0, colon + 1)),
    " ",
    h("em", h("bdi", text.slice(colon + 2))),
  );
}

function frameList(frames, total, most = 6) {
  const item = ({ frame, count, senses }) => {
    const title = counted(count, "instance") + (senses > 1 ? ` in ${senses} senses` : "");
    return h("li", { title }, h("bdi", frame), " ", h("small", percent(count / total)));
  };
  return h("ul.frames", { "aria-label": "Frames" }, frames.slice(0, most).map(item));
}

/** A row of a slot's column. The bar is its logDice, which is at most 14. */
function scoredRow(name, { count, score, senses }) {
  const shared = senses > 1 ? `, in ${senses} senses` : "";
  const title = `${counted(count, "time")}${shared}; logDice ${score.toFixed(1)}`;
  const strength = count > 1 ? (score - 4) / 9 : 0; // one occurrence is no evidence
  return measured(h("li", { title }, name, h("small", number(count))), strength);
}

function column(title, aside, items, render, first) {
  const head = h("h3", h("bdi", title), h("small", aside));
  return h("div.slot", head, growing(h("ol"), items, render, first));
}

/** A word sketch: a column of fillers for each slot. */
function sketch(slots, total, first = 6, columns = 4) {
  const row = (filler) => scoredRow(fillerLink(filler.filler), filler);
  const one = (slot) => column(slot.title, percent(slot.count / total), slot.fillers, row, first);
  const filled = slots.filter(isWorthAColumn);
  const [grid, button] = growing(h("div.sketch"), filled, one, columns);
  button.textContent += filled.length - columns === 1 ? " slot" : " slots";
  return [grid, button];
}

/** A sentence with its verb and arguments marked. Offsets count code points. */
function example({ text, start, end, args, source, position, sentence, count }) {
  const letters = [...text];
  const part = (from, to) => letters.slice(from, to).join("");
  const pieces = [];
  let done = 0;
  for (const span of [{ start, end }, ...args].sort((a, b) => a.start - b.start)) {
    if (span.start < done || span.end <= span.start) continue;
    const words = part(span.start, span.end);
    const marked = span.slot
      ? h("span.argument", { "data-slot": span.slot }, words)
      : h("mark", words);
    pieces.push(part(done, span.start), marked);
    done = span.end;
  }
  const origin = `${source}, ${sentence ?? position}${count > 1 ? `, ${counted(count, "time")}` : ""}`;
  return h("li", h("p", { dir: "auto" }, pieces, part(done)), h("cite", origin));
}

const exampleList = (examples, first = 3) =>
  examples.length > 0 && growing(h("ul.examples"), examples, example, first);

/** Words with their counts, in columns. */
function wordList(index, rows, kind, first) {
  const item = (n) =>
    h("li", link(index.keys[n], kind, index.keys[n]), h("small", number(index.columns.count[n])));
  return growing(h("ul.words"), rows, item, first, 500);
}

function facts(...pairs) {
  const present = pairs.filter((pair) => pair && [pair[1]].flat().length);
  return h(
    "dl",
    present.map(([term, value]) => [h("dt", term), h("dd", value)]),
  );
}
