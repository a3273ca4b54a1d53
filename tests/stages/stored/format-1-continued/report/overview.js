"use strict";
// The first page: what the corpus held, how the run went, and how it scores.

async function overviewPage() {
  const [about, verbs, classes] = await Promise.all([
    load("overview"),
    section("verbs"),
    section("classes"),
  ]);
  const tile = (name) => h("li", h("b", number(about.counts[name])), name);
  const { files, rejected } = about.counts;
  const settings = ({ stage, seconds, settings }) =>
    h(
      "details",
      h("summary", `${stage} (${number(Math.round(seconds))} s)`),
      table(["setting", "value"], settings),
    );
  return [
    heading("a verb lexicon", about.name, `verbspark ${about.version}`, `model ${about.model_id}`),
    h("ul.tiles", ["verbs", "senses", "classes", "instances", "sentences", "tokens"].map(tile)),
    titled(
      "Commonest verbs",
      wordList(verbs, verbs.byCount.slice(0, 36), "verb", 36),
      link("All verbs", "verbs"),
    ),
    classes.keys.length > 0 &&
      titled(
        "Largest classes",
        classList(classes, classes.byCount.slice(0, 10), 10),
        link("All classes", "classes"),
      ),
    about.scores.map(captioned),
    h(
      "div.halves",
      about.trace.length > 1 &&
        titled(
          "Convergence",
          chart(about.trace),
          note("Log likelihood per instance, by sweep. It should level off."),
        ),
      h(
        "div",
        titled(
          "Corpus",
          note(
            `${counted(files, "file")} (${about.formats.join(", ")}); ${counted(rejected, "sentence")} rejected.`,
          ),
          h(
            "details",
            h("summary", "largest files"),
            table(["file", "sentences", "instances"], about.inputs),
          ),
        ),
        titled("Settings", about.stages.map(settings)),
      ),
    ),
    titled(
      "Reading an entry",
      facts(
        [
          "Sense",
          "A group of a verb's instances with like arguments. Senses and their labels are induced, not edited.",
        ],
        [
          "Frame",
          "The arguments present, in a fixed order. The subject is always written, and a passive has its active slots.",
        ],
        [
          "Filler",
          "An argument's head word, with its count. The order and the bars show association (logDice).",
        ],
        ["Keys", "/ goes to the search box; ↑, ↓ and Enter choose a result."],
      ),
    ),
  ];
}

const captioned = ({ title, caption, headings, rows }) =>
  titled(title, caption && note(caption), table(headings, rows));

function chart(points) {
  const [left, right, top, bottom] = [58, 470, 12, 176];
  const values = points.map(([, value]) => value);
  const [low, high, last] = [Math.min(...values), Math.max(...values), points.at(-1)[0]];
  const x = (sweep) => left + ((right - left) * sweep) / last;
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low || 1);
  const description = `Log likelihood from ${values[0].toFixed(2)} to ${values.at(-1).toFixed(2)} in ${last} sweeps`;
  const level = (value) => [
    h("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    h("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, value.toFixed(2)),
  ];
  const tick = (sweep, anchor) =>
    h("text", { x: x(sweep), y: bottom + 18, "text-anchor": anchor }, number(sweep));
  return h(
    "svg",
    { viewBox: "0 0 480 200", role: "img", "aria-label": description },
    [low, (low + high) / 2, high].map(level),
    tick(0, "start"),
    tick(last, "end"),
    h("polyline", { points: points.map(([sweep, value]) => `${x(sweep)},${y(value)}`).join(" ") }),
  );
}
