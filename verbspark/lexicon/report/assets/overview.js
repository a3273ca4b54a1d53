"use strict";
// The overview page: corpus statistics, scores, convergence and settings.

const TILE_NAMES = ["verbs", "senses", "classes", "instances", "sentences", "tokens"];
const GLOSSARY = [
  [
    "Sense",
    "A group of a verb's instances that are used alike. Senses and their labels are induced, unless marked as edited.",
  ],
  [
    "Frame",
    "The arguments present, in a fixed order. The subject is always written, and a passive has its active slots. NP is a noun phrase, S a finite clause, VP a non-finite one, and PRED a predicative.",
  ],
  [
    "Filler",
    "An argument's head word, with its count. The order and the bars show association (logDice). Slots in under 1% of the instances are not listed.",
  ],
  [
    "Keys",
    "/ goes to the search box; ↑, ↓ and Enter choose a result. E switches edit mode, where Ctrl+Z undoes and Ctrl+Y redoes.",
  ],
];
const SCORE_GLOSSARY = [
  [
    "F1",
    "The harmonic mean of purity (mPU: do the members of a cluster share a gold class?) and inverse purity (iPU: does a gold class stay in one cluster?).",
  ],
  [
    "Sense AMI",
    "Adjusted mutual information: how well a verb's senses agree with its gold labels, corrected for chance. Random senses and one sense per verb score 0, and perfect agreement 100.",
  ],
  [
    "Cross-verb F1",
    "Over pairs of instances of different verbs: how well sharing an induced class predicts sharing a gold class. One class per verb scores 0, and perfect agreement 100.",
  ],
];

async function renderOverviewPage() {
  const [verbSection, classSection] = await Promise.all([
    loadSection("verbs"),
    loadSection("classes"),
  ]);
  const renderTile = (name) =>
    createElement("li", createElement("b", formatNumber(overview.counts[name])), name);
  return [
    renderHeading(
      "a verb lexicon",
      overview.name,
      `verbspark ${overview.version}`,
      `model ${overview.model_id}`,
    ),
    renderRunSummary(),
    createElement("ul.tiles", TILE_NAMES.map(renderTile)),
    renderSection(
      "Commonest verbs",
      renderVerbList(verbSection, verbSection.rowsByCount.slice(0, 36), 36),
      renderLink("All verbs", "verbs"),
    ),
    classSection.keys.length > 0 &&
      renderSection(
        "Largest classes",
        renderClassList(classSection, classSection.rowsByCount.slice(0, 10), 10),
        renderLink("All classes", "classes"),
      ),
    overview.scores.map(renderScoreTable),
    overview.scores.length > 0 &&
      renderSection("Reading the scores", renderDescriptionList(...SCORE_GLOSSARY)),
    createElement(
      "div.two-columns",
      overview.convergence &&
        renderSection(
          "Convergence",
          renderTraceChart(overview.trace),
          renderNote(`Log likelihood per instance, by sweep. ${describeConvergence()}`),
        ),
      createElement(
        "div",
        renderCorpusSummary(overview),
        renderSection("Settings", overview.stages.map(renderStageSettings)),
      ),
    ),
    renderSection("Reading an entry", renderDescriptionList(...GLOSSARY)),
  ];
}

function describeConvergence() {
  const {
    sweeps,
    since_sweep: sinceSweep,
    gain,
    levelled_off: hasConverged,
  } = overview.convergence;
  const change = `the log likelihood changed by ${gain.toFixed(4)} from sweep ${sinceSweep} to ${sweeps}`;
  return hasConverged
    ? `Training converged: ${change}.`
    : `Training has not converged, and may gain from more --sweeps: ${change}.`;
}

/** Whether training converged, the run that this one continues, and its edits. */
function renderRunSummary() {
  const { convergence, continues, edits } = overview;
  const stableShare = continues?.instances_keeping_id;
  const unappliedCount = edits.filter(({ reason }) => reason).length;
  const otherLogCount = listOtherEditLogs().length;
  return [
    convergence && renderNote(describeConvergence()),
    overview.is_sample &&
      renderNote("The model labelled a sample of the corpus, so a sense's counts are estimates."),
    continues &&
      renderNote([
        `This run continues ${continues.name}`,
        stableShare ? `: ${formatPercent(stableShare)} of instances keep their sense id. ` : ". ",
        hasPage("changes") && renderLink("See the changes", "changes"),
      ]),
    edits.length > 0 &&
      renderNote([
        renderLink(`It has ${formatCount(edits.length, "edit")}`, "edits"),
        unappliedCount ? `; no longer applicable: ${unappliedCount}.` : ".",
      ]),
    otherLogCount > 0 &&
      renderNote(
        renderLink("This browser has edits for an earlier report at this address.", "edits"),
      ),
  ];
}

const renderScoreTable = ({ title, caption, headings, rows }) =>
  renderSection(title, caption && renderNote(caption), renderTable(headings, rows));

const renderCollapsedTable = (summary, headings, rows) =>
  createElement("details", createElement("summary", summary), renderTable(headings, rows));

function renderStageSettings({ stage, seconds, settings }) {
  const summary = `${stage} (${formatNumber(Math.round(seconds))} s)`;
  return renderCollapsedTable(summary, ["setting", "value"], settings);
}

function renderCorpusSummary({ counts, formats, inputs }) {
  const files = `${formatCount(counts.files, "file")} (${formats.join(", ")})`;
  const summary = inputs.length < counts.files ? `the ${inputs.length} largest files` : "files";
  return renderSection(
    "Corpus",
    renderNote(`${files}; ${formatCount(counts.rejected, "sentence")} rejected.`),
    renderCollapsedTable(summary, ["file", "sentences", "instances"], inputs),
  );
}

/** An SVG line chart. Each of `points` is `[sweep, log likelihood]`. */
function renderTraceChart(points) {
  const [left, right, top, bottom] = [58, 470, 12, 176];
  const values = points.map(([, value]) => value);
  const [minValue, maxValue] = [Math.min(...values), Math.max(...values)];
  const [lastSweep, lastValue] = points.at(-1);
  const scaleX = (sweep) => left + ((right - left) * sweep) / lastSweep;
  const scaleY = (value) =>
    bottom - ((bottom - top) * (value - minValue)) / (maxValue - minValue || 1);
  const renderText = (text, x, y, anchor) =>
    createElement("text", { x, y, "text-anchor": anchor }, text);
  const renderGridLine = (value) => [
    createElement("line", { x1: left, x2: right, y1: scaleY(value), y2: scaleY(value) }),
    renderText(value.toFixed(2), left - 6, scaleY(value) + 4, "end"),
  ];
  const renderTick = (sweep, anchor) =>
    renderText(formatNumber(sweep), scaleX(sweep), bottom + 18, anchor);
  const coordinates = points.map(([sweep, value]) => `${scaleX(sweep)},${scaleY(value)}`);
  const description = `Log likelihood from ${values[0].toFixed(2)} to ${lastValue.toFixed(2)} in ${lastSweep} sweeps`;
  return createElement(
    "svg",
    { viewBox: "0 0 480 200", role: "img", "aria-label": description },
    [minValue, (minValue + maxValue) / 2, maxValue].map(renderGridLine),
    renderTick(0, "start"),
    renderTick(lastSweep, "end"),
    createElement("polyline", { points: coordinates.join(" ") }),
  );
}
