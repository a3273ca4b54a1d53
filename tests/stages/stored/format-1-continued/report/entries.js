"use strict";
// The pages of a verb, a class and a word, and the lists of verbs and classes.

const SENSES_AT_FIRST = 8;

async function verbPage(name, wanted) {
  const [verb, classes, similar] = await Promise.all([
    entry("verbs", name),
    section("classes"),
    similarWords(name),
  ]);
  if (!verb) return missing("verb", name);
  const senses = verb.senses.map((sense) => ({ ...sense, verb: name }));
  const first = Math.max(SENSES_AT_FIRST, senses.findIndex((sense) => sense.sense === wanted) + 1);
  const card = (sense) => senseCard(sense, classes, sense.sense === wanted);
  const line = (sense) => {
    const text = sense.label.startsWith(name) ? sense.label.slice(name.length) : sense.label;
    const item = h("li", senseLink(sense, label(text.replace(/^ (\+ )?/, "") || name)));
    item.append(h("small", percent(sense.share)));
    return measured(item, sense.share);
  };
  const nearVerbs = similar.filter(({ pos }) => pos === "verb").flatMap((s) => s.neighbours);
  return [
    heading(
      "verb",
      name,
      counted(verb.count, "instance"),
      counted(senses.length, "sense"),
      link("compare", "pair", name),
    ),
    h(
      "div.entry",
      h(
        "aside",
        h(
          "nav",
          { "aria-label": "Senses" },
          h("h2", "Senses"),
          growing(h("ol.shares"), senses, line, first),
        ),
        nearVerbs.length > 0 && [
          h("h2", "Similar verbs"),
          h("p", separated(nearVerbs.slice(0, 12).map(({ word }) => link(word, "word", word)))),
        ],
      ),
      h("div", growing(h("div"), senses, card, first, 20)),
    ),
  ];
}

function senseCard(sense, classes, isWanted) {
  const near = (other) => {
    const anchor = senseLink(other);
    anchor.title = `${other.label} (cosine ${other.similarity.toFixed(2)})`;
    return anchor;
  };
  const mates = separated(sense.class_mates.map((verb) => link(verb, "verb", verb)));
  return h(
    isWanted ? "article.sense.wanted" : "article.sense",
    h(
      "div.title",
      h("h2", senseLink(sense, label(sense.label))),
      h("p", h("b", percent(sense.share)), ` ${number(sense.count)} · `, h("bdi", sense.sense)),
    ),
    frameList(sense.frames, sense.count),
    sketch(sense.slots, sense.count),
    exampleList(sense.examples),
    facts(
      classes.has(sense.verb_class) && [
        "Class",
        [
          h("b.class", link(sense.verb_class, "class", sense.verb_class)),
          mates.length > 0 && " with ",
          mates,
        ],
      ],
      ["Nearest", separated(sense.neighbours.map(near))],
    ),
  );
}

async function classPage(name) {
  const group = await entry("classes", name);
  if (!group) return missing("class", name);
  const verbs = new Set(group.members.map((member) => member.verb));
  const largest = group.members[0].count;
  const member = (sense) =>
    measured(
      h("li", senseLink(sense, label(sense.label)), h("small", number(sense.count))),
      sense.count / largest,
    );
  const verbnet = group.verbnet && [
    "Nearest VerbNet class",
    [
      h("b", group.verbnet.name),
      ", which also has ",
      separated(group.verbnet.verbs.map((v) => link(v, "verb", v))),
    ],
  ];
  return [
    heading(
      "class",
      group.label.split(" + ")[0],
      h("b", name),
      counted(verbs.size, "verb"),
      counted(group.members.length, "sense"),
      counted(group.count, "instance"),
    ),
    verbnet && facts(verbnet),
    titled(
      "What unites them",
      note("Frames and fillers that many of the members have come first."),
      frameList(group.frames, group.count, 8),
      sketch(group.slots, group.count, 8, 5),
    ),
    titled("Members", growing(h("ol.shares.members"), group.members, member, 60)),
  ];
}

async function similarWords(word) {
  const { pages } = await load("overview");
  return (pages.includes("thesaurus") && (await entry("thesaurus", word))?.readings) || [];
}

async function wordPage(name) {
  const [word, verbs, readings] = await Promise.all([
    entry("words", name),
    section("verbs"),
    similarWords(name),
  ]);
  if (!word && !readings.length) return missing("word", name);
  const use = (sense) => scoredRow(senseLink(sense), sense);
  const title = (slot) =>
    slot.slot.startsWith("prep_") ? `${slot.title.slice(1, -1)} ${name}` : `as ${slot.title}`;
  const slot = (slot) => column(title(slot), number(slot.count), slot.senses, use, 12);
  const similar = ({ pos, neighbours }) =>
    titled(
      `Similar words (${pos})`,
      table(
        ["word", "similarity", "shared contexts"],
        neighbours.map((n) => [
          link(n.word, "word", n.word),
          n.similarity.toFixed(2),
          n.shared.join(", "),
        ]),
      ),
    );
  return [
    heading(
      "word",
      name,
      word && `${counted(word.count, "time")} as an argument`,
      verbs.has(name) && link("also a verb", "verb", name),
    ),
    word && titled("Senses that take it", growing(h("div.sketch"), word.slots, slot, 6)),
    readings.map(similar),
  ];
}

async function verbsPage(order) {
  const verbs = await section("verbs");
  const initial = (n) => [...verbs.keys[n]][0];
  const initials = [...new Set(verbs.keys.map((_, n) => initial(n)))];
  const rows = order ? [...verbs.keys.keys()].filter((n) => initial(n) === order) : verbs.byCount;
  return [
    heading("index", order ? `Verbs in ${order}` : "Verbs", counted(rows.length, "verb")),
    h(
      "nav.initials",
      { "aria-label": "Initials" },
      link("by count", "verbs"),
      initials.slice(0, 200).map((letter) => link(letter, "verbs", letter)),
    ),
    wordList(verbs, rows, "verb", 300),
  ];
}

function classList(classes, rows, first) {
  const item = (n) => {
    const name = classes.keys[n];
    const text = [h("b", name), " ", label(classes.columns.label[n])];
    return h("li", link(text, "class", name), h("small", number(classes.columns.count[n])));
  };
  return growing(h("ol.shares.members"), rows, item, first);
}

async function classesPage() {
  const classes = await section("classes");
  const size = counted(classes.keys.length, "class", "classes");
  return [heading("index", "Classes", size), classList(classes, classes.byCount, 200)];
}

async function missing(kind, name) {
  const stem = [...name].slice(0, 3).join("");
  return [
    heading("not found", name, `This report has no page for this ${kind}.`),
    await results(stem),
  ];
}
