"use strict";
// The concordance of a filler: the stored lines of one sense, or of all senses of a verb.

const LINE_ORDERS = {
  readability: () => "",
  "left context": (line) => splitLine(line)[0].trim().split(/\s+/).reverse().join(" "),
  "right context": (line) => splitLine(line)[2].trim(),
  source: (line) => `${line.source} ${line.position}`,
};

function splitLine({ text, start, end }) {
  const codePoints = [...text];
  const ranges = [[0, start], [start, end], [end]];
  return ranges.map((range) => codePoints.slice(...range).join(""));
}

/** A filler's link: to its lines in `sense` ({verb, sense}) if the report has lines. */
function renderFillerLinesLink({ verb, sense }, slot, filler) {
  if (!hasPage("lines")) return renderFillerLink(filler);
  const content = isWord(filler) ? filler : createElement("i", formatFiller(filler));
  return renderLink(content, "lines", verb, sense ?? "", slot, filler);
}

/** Quote `text` as one word of a POSIX shell command. */
const quoteShellWord = (text) =>
  /^[\p{L}\p{N}_.:-]+$/u.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** A keyword-in-context row for `line`, in which only the arguments in `line.args` are marked. */
function renderLine(line, verb) {
  const renderContext = (selector, start, end) =>
    createElement(selector, renderHighlightedText(line, start, end));
  return createElement(
    "li",
    { dir: "auto" },
    renderContext("span.left", 0, line.start),
    createElement("mark", splitLine(line)[1]),
    renderContext("span.right", line.end, Infinity),
    createElement("div", renderSource(line), renderExampleControls(line, verb, line.sense)),
  );
}

async function renderLinesPage(verbName, senseId, slot, filler, order = "readability") {
  if (filler === undefined || !hasPage("lines")) return renderVerbPage(verbName, senseId);
  const verb = await loadEntry("verbs", verbName);
  const senses = verb?.senses.filter(({ sense }) => !senseId || sense === senseId) ?? [];
  if (!senses.length) return renderVerbPage(verbName, senseId);
  const isMatch = (argument) => argument.slot === slot && argument.filler === filler;
  const loadLines = async ({ sense }) =>
    (await loadEntry("lines", sense)).lines
      .map((line) => ({ ...line, sense, args: line.args.filter(isMatch) }))
      .filter(({ args }) => args.length);
  const lines = (await Promise.all(senses.map(loadLines))).flat();
  const getSortKey = Object.hasOwn(LINE_ORDERS, order) ? LINE_ORDERS[order] : () => "";
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  lines.sort((a, b) => compare(getSortKey(a), getSortKey(b)));

  const totalCount = (senseId ? senses[0] : verb).slots
    .find((item) => item.slot === slot)
    ?.fillers.find((item) => item.filler === filler)?.count;
  const listedCount = lines.reduce((sum, line) => sum + line.count * line.args.length, 0);
  const words = [senseId || verbName, "--filler", `${slot}:${filler}`, "--limit", "all"];
  const command = `verbspark examples RUN ${words.map(quoteShellWord).join(" ")}`;
  const renderOrderLink = (name) =>
    name === order
      ? createElement("b", name)
      : renderLink(name, "lines", verbName, senseId, slot, filler, name);
  const sense = { ...senses[0], verb: verbName };
  return [
    renderHeading(
      "concordance",
      `${verbName} + ${getSlotTitle(slot)}: ${formatFiller(filler)}`,
      senseId ? renderSenseLink(sense, renderSenseLabel(sense)) : renderVerbLinks([verbName]),
      formatCount(lines.length, "line") + (totalCount ? ` of ${formatNumber(totalCount)}` : ""),
      isWord(filler) && renderLink(`all senses that take ${filler}`, "word", filler),
    ),
    lines.length > 1 &&
      renderNote(["Sort by ", insertSeparators(Object.keys(LINE_ORDERS).map(renderOrderLink))]),
    renderPaginatedList("ol.lines", lines, (line) => renderLine(line, verb), 50),
    overview.is_sample &&
      renderNote("Only a sample of this run's lines has stored labels, so counts are estimates."),
    listedCount !== totalCount &&
      renderNote([
        lines.length
          ? "The report holds a few lines for each filler. For the others, run "
          : "The report holds no line for this filler. To list its lines, run ",
        createElement("code", command),
      ]),
  ];
}
