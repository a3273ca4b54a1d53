"use strict";
// Pages that set two things against each other: two verbs, two corpora, a run and the one before.

async function pairPage(...names) {
  const verbs = await Promise.all([0, 1].map((side) => entry("verbs", names[side])));
  const chooser = (side) => {
    const choose = async (text) =>
      (await matches(text, ["verbs"], 8)).map((found) => {
        const pair = [names[0] ?? "", names[1] ?? ""].with(side, found.name);
        return { ...found, href: route("pair", ...pair) };
      });
    return searchBox(`pair-${side}`, side ? "Second verb" : "First verb", choose, names[side]);
  };
  const title = verbs.every(Boolean) ? `${names[0]} and ${names[1]}` : "Two verbs";
  const top = [heading("side by side", title), h("div.sides", [0, 1].map(chooser))];
  if (!verbs.every(Boolean)) return [top, note("Choose two verbs.")];

  const both = (render) =>
    h(
      "div.sides",
      verbs.map((verb, side) => h("div", render(verb, side))),
    );
  const senses = (verb) => {
    const line = (sense) =>
      measured(
        h(
          "li",
          link(label(sense.label), "verb", verb.verb, sense.sense),
          h("small", percent(sense.share)),
        ),
        sense.share,
      );
    return growing(h("ol.shares"), verb.senses, line, 6);
  };
  const slots = verbs.flatMap((verb) => verb.slots).filter(isWorthAColumn);
  const titles = new Map(slots.sort((a, b) => b.count - a.count).map((s) => [s.slot, s.title]));
  const slotOf = (verb, name) =>
    verb.slots.find((slot) => slot.slot === name) ?? { count: 0, fillers: [] };
  const slot = ([name, title]) =>
    both((verb, side) => {
      const { count, fillers } = slotOf(verb, name);
      const others = new Set(slotOf(verbs[1 - side], name).fillers.map(({ filler }) => filler));
      const row = (filler) =>
        scoredRow(h(others.has(filler.filler) ? "b" : "span", fillerLink(filler.filler)), filler);
      return column(
        `${verb.verb} + ${title}`,
        count ? percent(count / verb.count) : "rare or absent",
        fillers,
        row,
        10,
      );
    });
  return [
    top,
    titled("Senses", both(senses)),
    titled(
      "Frames",
      both((verb) => frameList(verb.frames, verb.count, 8)),
    ),
    titled(
      "Fillers",
      note("Those in bold are among the strongest of both verbs."),
      [...titles].map(slot),
    ),
  ];
}

async function corporaPage() {
  const [comparison, verbs] = await Promise.all([load("corpora"), section("verbs")]);
  const { names, instances, verb } = comparison;
  const row = (kind, side) => (found) => {
    let title = label(found.label ?? found.name);
    if (kind === "senses") title = link(title, "verb", found.verb, found.name);
    if (kind === "verbs" && verbs.has(found.name)) title = link(title, "verb", found.name);
    const share = (n) => `${Number((100 * found.shares[n]).toPrecision(2))}%`;
    const detail = `${number(found.counts[side])} against ${number(found.counts[1 - side])}; G² ${found.keyness}`;
    const figures = h("small", { title: detail }, `${share(side)} against ${share(1 - side)}`);
    return h("li", h("div", title, figures), h("ul.examples", found.examples.map(example)));
  };
  const list = (kind, side) => {
    const rows = comparison[kind][side];
    return h(
      "div",
      h("h3", names[side]),
      rows.length
        ? growing(h("ol.contrast"), rows, row(kind, side), 5)
        : note("Nothing stands out."),
    );
  };
  const part = ([kind, title, caption]) =>
    (kind !== "verbs" || !verb) &&
    titled(
      title,
      caption && note(caption),
      h(
        "div.sides.stacks",
        [0, 1].map((side) => list(kind, side)),
      ),
    );
  return [
    heading(
      verb ? `two corpora: ${verb}` : "two corpora",
      `${names[0]} and ${names[1]}`,
      `${number(instances[0])} and ${counted(instances[1], "instance")}`,
      "ranked by log likelihood ratio",
    ),
    [
      ["verbs", "Verbs"],
      [
        "senses",
        "Senses",
        `Shares of each verb's instances, with both corpora labelled by the model of ${names[0]}.`,
      ],
      ["frames", "Frames"],
      ["fillers", "Fillers"],
    ].map(part),
  ];
}

async function changesPage() {
  const [kinds, verbs] = await Promise.all([load("changes"), section("verbs")]);
  const row = (found) => {
    const name = verbs.has(found.verb) ? senseLink(found) : h("bdi", found.sense);
    const classes = [...new Set([found.old_class, found.new_class].filter(Boolean))].join(" → ");
    const counts = `${number(found.old_count)} → ${number(found.new_count)}`;
    return h("li", h("span", name, " ", h("small", classes)), h("small", counts));
  };
  const part = ({ change, total, rows }) =>
    total > 0 &&
    titled(
      `${counted(total, "sense")} ${change}`,
      total > rows.length && note(`These are the largest ${number(rows.length)}.`),
      growing(h("ol.shares.members"), rows, row, 20),
    );
  const totals = kinds.map(({ change, total }) => `${number(total)} ${change}`);
  return [heading("changes", "Since the run before", ...totals), kinds.map(part)];
}
