"use strict";
// The pages that compare two verbs, two corpora, or a run with its predecessor.

const SIDES = [0, 1];

/** `renderSide(side)` renders the left column for side 0 and the right column for side 1. */
const renderSideBySide = (renderSide, selector = "div.side-by-side") =>
  createElement(
    selector,
    SIDES.map((side) => createElement("div", renderSide(side))),
  );

function renderVerbSelector(verbNames, side) {
  const findVerbs = async (text) =>
    (await searchSections(text, [])).filter(({ entryType }) => entryType === "verb");
  const findPairs = async (text) => {
    // The other box may have text that was typed, but not submitted.
    const otherText = document.querySelector(`#pair-${1 - side}`).value.trim();
    const otherName = (await findVerbs(otherText))[0]?.name ?? otherText;
    return (await findVerbs(text)).slice(0, 8).map((match) => {
      const pair = [otherName, otherName].with(side, match.name);
      return { ...match, href: buildRoute("pair", ...pair) };
    });
  };
  const placeholder = side ? "Second verb" : "First verb";
  const selector = renderSearchBox(`pair-${side}`, placeholder, findPairs, verbNames[side]);
  if (verbNames[1 - side] && !verbNames[side]) selector.firstChild.dataset.focus = "";
  return selector;
}

function renderSenseShares({ verb, senses }) {
  const renderSense = ({ sense, label, share }) => {
    const link = renderLink(renderLabel(label), "verb", verb, sense);
    return setBarWidth(renderValueRow(link, formatPercent(share)), share);
  };
  return renderPaginatedList("ol.shares", senses, renderSense, 6);
}

/** The fillers of `slotName` for both `verbs`. Fillers that both list are bold. */
function renderSlotComparison(verbs, slotName, title) {
  const slots = verbs.map(
    (verb) => verb.slots.find(({ slot }) => slot === slotName) ?? { count: 0, fillers: [] },
  );
  return renderSideBySide((side) => {
    const { count, fillers } = slots[side];
    const otherFillers = new Set(slots[1 - side].fillers.map(({ filler }) => filler));
    const renderFiller = (filler) => {
      const tag = otherFillers.has(filler.filler) ? "b" : "span";
      const link = renderFillerLinesLink(verbs[side], slotName, filler.filler);
      return renderScoredRow(createElement(tag, link), filler);
    };
    const share = count ? formatPercent(count / verbs[side].count) : "rare or absent";
    const [heading, endNote] = [
      `${verbs[side].verb} + ${title}`,
      describeOmittedFillers(slots[side]),
    ];
    return renderSlotColumn(heading, share, fillers, renderFiller, 10, endNote);
  });
}

async function renderVerbPairPage(...verbNames) {
  const verbs = await Promise.all(SIDES.map((side) => loadEntry("verbs", verbNames[side])));
  const hasBothVerbs = verbs.every(Boolean);
  const selectors = SIDES.map((side) => renderVerbSelector(verbNames, side));
  const header = [
    renderHeading("side by side", hasBothVerbs ? verbNames.slice(0, 2).join(" and ") : "Two verbs"),
    createElement("div.side-by-side", selectors),
  ];
  if (!hasBothVerbs) {
    const unknownName = verbNames.find((name, side) => name && !verbs[side]);
    const notice = unknownName ? `This lexicon has no verb ${unknownName}. ` : "";
    return [header, renderNote(`${notice}Choose two verbs.`)];
  }

  const slotTitles = new Map(
    verbs
      .flatMap((verb) => verb.slots)
      .filter(hasNonClausalFiller)
      .sort((a, b) => b.count - a.count)
      .map(({ slot, title }) => [slot, title]),
  );
  return [
    header,
    renderSection(
      "Senses",
      renderSideBySide((side) => renderSenseShares(verbs[side])),
    ),
    renderSection(
      "Frames",
      renderSideBySide((side) => renderFrameList(verbs[side].frames, verbs[side].count)),
    ),
    renderSection(
      "Fillers",
      renderNote("Those in bold are among the strongest of both verbs."),
      [...slotTitles].map(([slotName, title]) => renderSlotComparison(verbs, slotName, title)),
    ),
  ];
}

/** An item of `category` that is more frequent in corpus `side`, with its examples. */
function renderDistinctiveItem(item, category, side, verbSection) {
  const { name, verb, counts, shares, keyness, examples } = item;
  let content = renderLabel(category === "fillers" ? formatSlotFiller(name) : name);
  if (category === "senses") content = renderLink(renderSenseLabel(item), "verb", verb, name);
  if (category === "verbs" && verbSection.hasKey(name)) content = renderLink(content, "verb", name);
  const formatPair = (values) => `${values[side]} against ${values[1 - side]}`;
  const percentages = shares.map((share) => `${Number((100 * share).toPrecision(2))}%`);
  const title = `${formatPair(counts.map(formatNumber))}; G² ${keyness}`;
  return createElement(
    "li",
    createElement("div", content, renderSmall({ title }, formatPair(percentages))),
    createElement(
      "ul.examples",
      examples.map((example) => renderExample(example)),
    ),
  );
}

async function renderCorporaPage() {
  const [comparison, verbSection] = await Promise.all([loadData("corpora"), loadSection("verbs")]);
  const { names, instances, verb } = comparison;
  const renderCategory = (category, title, caption) => {
    const renderSide = (side) => {
      const items = comparison[category][side];
      const renderItem = (item) => renderDistinctiveItem(item, category, side, verbSection);
      return [
        createElement("h3", names[side]),
        items.length
          ? renderPaginatedList("ol.contrast", items, renderItem, 5)
          : renderNote("Nothing stands out."),
      ];
    };
    const columns = renderSideBySide(renderSide, "div.side-by-side.stackable");
    return renderSection(title, caption && renderNote(caption), columns);
  };
  return [
    renderHeading(
      verb ? `two corpora: ${verb}` : "two corpora",
      `${names[0]} and ${names[1]}`,
      `${formatNumber(instances[0])} and ${formatCount(instances[1], "instance")}`,
      "ranked by log likelihood ratio",
    ),
    !verb && renderCategory("verbs", "Verbs"),
    renderCategory(
      "senses",
      "Senses",
      `Shares of each verb's instances, with both corpora labelled by the model of ${names[0]}.`,
    ),
    renderCategory("frames", "Frames"),
    renderCategory("fillers", "Fillers"),
  ];
}

async function renderChangesPage() {
  const [changeTables, classSection] = await Promise.all([
    loadData("changes"),
    loadSection("classes"),
  ]);
  const renderClass = (id) => {
    const row = classSection.keys.indexOf(id);
    if (row < 0) return id ?? "–";
    return renderLink(
      [id, " ", renderSmall(classSection.columns.label[row].split(" + ")[0])],
      "class",
      id,
    );
  };
  const getCells = (row) => [
    renderSenseLink(row),
    row.label ? renderSenseLabel(row) : "–",
    row.old_count,
    row.new_count,
    renderClass(row.old_class),
    renderClass(row.new_class),
  ];
  const headings = [
    "sense",
    "label",
    "instances before",
    "instances now",
    "class before",
    "class now",
  ];
  const renderChangeTable = ({ change, rows }) =>
    rows.length > 0 &&
    renderSection(
      `${formatCount(rows.length, "sense")} ${change}`,
      renderTable(headings, rows.map(getCells), 20),
    );
  const totals = changeTables.map(({ change, rows }) => `${formatNumber(rows.length)} ${change}`);
  return [
    renderHeading("changes", "Since the run before", overview.continues?.name, ...totals),
    changeTables.map(renderChangeTable),
  ];
}
