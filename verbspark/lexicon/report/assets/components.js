"use strict";
// Components that several pages share.

const PLACEHOLDER_TITLES = new Map([
  ["<name>", "a name"],
  ["<ccomp>", "a clause"],
]);
const [MAX_FILLERS, MAX_SLOTS] = [20, 12]; // as in sketches.py

const isWord = (filler) => !/^<\w+>$/.test(filler);
// A slot whose only filler is <ccomp> duplicates the frame list.
const hasNonClausalFiller = (slot) => slot.fillers.some(({ filler }) => filler !== "<ccomp>");

const formatFiller = (filler) =>
  isWord(filler) ? filler : (PLACEHOLDER_TITLES.get(filler) ?? filler.slice(1, -1));
const getSlotTitle = (slot) =>
  Object.hasOwn(overview.slot_titles, slot) ? overview.slot_titles[slot] : slot;
/** Convert `dobj:seat` to `object: seat`. */
const formatSlotFiller = (text) =>
  text.replace(
    /^(.*?): ?(.*)$/s,
    (_, slot, word) => `${getSlotTitle(slot)}: ${formatFiller(word)}`,
  );

const renderSmall = (...content) => createElement("small", content);
const renderIsolatedText = (text) => createElement("bdi", text);
const renderNote = (text) => createElement("p.note", text);
const renderSection = (title, ...body) =>
  createElement("section", createElement("h2", title), body);
const renderSenseId = ({ verb, sense }) =>
  sense.startsWith(verb) ? [verb, renderSmall(sense.slice(verb.length))] : sense;
const renderSenseLink = (sense, content = renderSenseId(sense)) =>
  renderLink(content, "verb", sense.verb, sense.sense);
const renderVerbLinks = (verbs) =>
  insertSeparators(verbs.map((verb) => renderLink(verb, "verb", verb)));
const renderFillerLink = (filler) =>
  isWord(filler) ? renderLink(filler, "word", filler) : createElement("i", formatFiller(filler));
/** A list item with `content` at the left and `value` at the right. */
const renderValueRow = (content, value) => createElement("li", content, renderSmall(value));

/** Also sets the document's title. Falsy items of `metadata` are skipped. */
function renderHeading(pageType, title, ...metadata) {
  document.title = `${title} · verbspark`;
  return createElement(
    "div.heading",
    createElement("p.page-type", pageType),
    createElement("h1", { dir: "auto" }, title),
    createElement("p.metadata", insertSeparators(metadata.filter(Boolean), " · ")),
  );
}

/** `label` is like "run + object: company, business". The text after the colon is emphasised. */
function renderLabel(label) {
  const colonIndex = label.indexOf(": ");
  if (colonIndex < 0) return renderIsolatedText(label);
  return createElement(
    "span",
    renderIsolatedText(label.slice(0, colonIndex + 1)),
    " ",
    createElement("em", renderIsolatedText(label.slice(colonIndex + 2))),
  );
}

/** The label of a sense outside its verb's page. An edited name need not mention the verb. */
const renderSenseLabel = ({ verb, label }) =>
  renderLabel(
    label.startsWith(verb) && /^($|[ :])/.test(label.slice(verb.length))
      ? label
      : `${verb}: ${label}`,
  );

function renderFrameList(frames, instanceCount) {
  const renderFrame = ({ frame, count, senses }) => {
    const title = formatCount(count, "instance") + (senses > 1 ? ` in ${senses} senses` : "");
    const share = renderSmall(formatPercent(count / instanceCount));
    return createElement("li", { title }, renderIsolatedText(frame), " ", share);
  };
  const otherCount = frames.reduce((rest, { count }) => rest - count, instanceCount);
  const otherFrames = otherCount > 0 ? [{ frame: "others", count: otherCount }] : [];
  const items = [...frames, ...otherFrames].map(renderFrame);
  return createElement("ul.frames", { "aria-label": "Frames" }, items);
}

/** A row of a slot column. The bar shows `score`, a logDice of at most 14, unless `count` is 1. */
function renderScoredRow(content, { count, score, senses }) {
  const senseSuffix = senses > 1 ? `, in ${senses} senses` : "";
  const row = renderValueRow(content, formatNumber(count));
  row.title = `${formatCount(count, "time")}${senseSuffix}; logDice ${score.toFixed(1)}`;
  return setBarWidth(row, count > 1 ? (score - 4) / 9 : 0);
}

function renderSlotColumn(title, annotation, items, renderItem, initialCount, endNote) {
  return createElement(
    "div.slot",
    createElement("h3", renderIsolatedText(title), renderSmall(annotation)),
    renderPaginatedList("ol", items, renderItem, initialCount, { endNote }),
  );
}

/** Return a note if the fillers of `slot` are truncated. */
const describeOmittedFillers = ({ count, fillers }) =>
  fillers.length === MAX_FILLERS &&
  fillers.reduce((sum, filler) => sum + filler.count, 0) < count &&
  `Only the ${MAX_FILLERS} strongest are listed.`;

/** A word sketch of `entry`, a sense or class. `renderFiller(slot, filler)` returns a link. */
function renderSketch({ slots, count }, renderFiller, initialRowCount, initialColumnCount) {
  const renderSlot = (slot) =>
    renderSlotColumn(
      slot.title,
      formatPercent(slot.count / count),
      slot.fillers,
      (filler) => renderScoredRow(renderFiller(slot.slot, filler.filler), filler),
      initialRowCount,
      describeOmittedFillers(slot),
    );
  const endNote = slots.length === MAX_SLOTS && `Only the ${MAX_SLOTS} commonest slots are listed.`;
  const columns = slots.filter(hasNonClausalFiller);
  const options = { noun: "slot", endNote };
  return renderPaginatedList("div.sketch", columns, renderSlot, initialColumnCount, options);
}

/** The code points `from` to `to` of a sentence, with its verb and arguments highlighted. */
function renderHighlightedText({ text, start, end, args }, from, to) {
  const codePoints = [...text];
  const sliceText = (...range) => codePoints.slice(...range).join("");
  const nodes = [];
  let offset = from;
  for (const span of [{ start, end }, ...args].sort((a, b) => a.start - b.start)) {
    if (span.start < offset || span.end <= span.start || span.end > to) continue;
    const spanText = sliceText(span.start, span.end);
    const highlight = span.slot
      ? createElement("span.argument", { "data-slot": getSlotTitle(span.slot) }, spanText)
      : createElement("mark", spanText);
    nodes.push(sliceText(offset, span.start), highlight);
    offset = span.end;
  }
  return [nodes, sliceText(offset, to)];
}

function renderSource({ source, position, sentence, count }) {
  const countSuffix = count > 1 ? `, ${formatCount(count, "time")}` : "";
  return createElement("cite", `${source}, ${sentence ?? position}${countSuffix}`);
}

const renderExample = (example, controls) =>
  createElement(
    "li",
    createElement("p", { dir: "auto" }, renderHighlightedText(example, 0, Infinity)),
    createElement("div", renderSource(example), controls),
  );

/** The verbs at `rows` of `verbSection`, with their counts, in columns. */
function renderVerbList(verbSection, rows, initialCount) {
  const { keys, columns } = verbSection;
  const renderVerb = (row) =>
    renderValueRow(renderLink(keys[row], "verb", keys[row]), formatNumber(columns.count[row]));
  return renderPaginatedList("ul.words", rows, renderVerb, initialCount, { pageSize: 500 });
}

/** The classes at `rows` of `classSection`, with their labels and counts. */
function renderClassList(classSection, rows, initialCount) {
  const { keys, columns } = classSection;
  const renderClass = (row) => {
    const content = [createElement("b", keys[row]), " ", renderLabel(columns.label[row])];
    const link = renderLink(content, "class", keys[row]);
    return renderValueRow(link, formatNumber(columns.count[row]));
  };
  return renderPaginatedList("ol.shares.members", rows, renderClass, initialCount);
}

/** Each of `pairs` is `[term, description]`. Falsy pairs and empty descriptions are skipped. */
function renderDescriptionList(...pairs) {
  const items = pairs
    .filter((pair) => pair && [pair[1]].flat().length)
    .map(([term, description]) => [createElement("dt", term), createElement("dd", description)]);
  return createElement("dl", items);
}
