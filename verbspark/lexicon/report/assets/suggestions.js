"use strict";
// The queue of `verbspark suggest --report`, in which each suggestion is accepted or rejected.

/** A new sense is identified by its id, and a new verb by its name alone. */
const getSuggestionKey = ({ kind, verb, senses }) => ({
  verb,
  sense: kind === "sense" ? senses[0] : undefined,
});

/** Return {kind, entry, edit} of the last decision on `suggestion`. `edit` is set if pending. */
function findDecision(suggestion) {
  const { verb, sense } = getSuggestionKey(suggestion);
  const pendingDecisions = editLog.edits.flatMap((edit) =>
    edit.entries.map(([kind, entry]) => ({ kind, entry, edit })),
  );
  return [...overview.edits, ...pendingDecisions].findLast(
    ({ kind, entry }) =>
      ["accept", "reject"].includes(kind) && entry.verb === verb && entry.sense === sense,
  );
}

function renderDecisionControls(suggestion, headword) {
  const [key, decision] = [getSuggestionKey(suggestion), findDecision(suggestion)];
  const owner = JSON.stringify(key);
  if (decision) {
    const { kind, entry, edit } = decision;
    const controls = renderControls(owner, { Remove: edit && (() => removeEdit(edit)) });
    const verdict = kind === "accept" ? `Accepted in ${entry.class}` : "Rejected";
    controls.prepend(createElement("b", verdict));
    return controls;
  }
  const acceptClass = (name) =>
    addEdit({
      summary: `Accept ${headword} in ${name}`,
      entries: [["accept", { ...key, class: name }]],
    });
  const showAcceptDialog = () => {
    const options = suggestion.candidates.map(({ verb_class, like }) => [
      verb_class,
      like.join(", "),
    ]);
    const field = renderAutocompleteField("VerbNet class or subclass", "class", options);
    showFormDialog(`Accept ${headword}`, field, (formData) => {
      const name = readTextField(formData, "class");
      if (!name) return "Choose a class.";
      acceptClass(name);
    });
  };
  const { verb_class: bestClass } = suggestion;
  return renderControls(owner, {
    [`Accept in ${bestClass}`]: bestClass && (() => acceptClass(bestClass)),
    "Accept in another class…": showAcceptDialog,
    Reject: () => addEdit({ summary: `Reject ${headword}`, entries: [["reject", key]] }),
  });
}

function renderSuggestion(suggestion) {
  const { kind, count, listed_in: listedClasses, candidates, evidence } = suggestion;
  const formatMember = (verb) => verb.replaceAll("_", " ");
  const headword = formatMember(suggestion.verb);
  const renderCandidate = ({ verb_class, score, like }) =>
    createElement(
      "p",
      createElement("b", verb_class),
      ` ${formatPercent(score)}`,
      like.length > 0 && `, like ${like.map(formatMember).join(", ")}`,
    );
  return createElement(
    "article.sense",
    createElement(
      "div.title",
      createElement("h2", renderSenseLink(evidence, headword)),
      createElement("p", `new ${kind} · ${formatCount(count, "instance")}`),
    ),
    renderSenseLink(evidence, renderSenseLabel(evidence)),
    renderFrameList(evidence.frames, evidence.count),
    createElement(
      "ul.examples",
      evidence.examples.map((example) => renderExample(example)),
    ),
    renderDescriptionList(
      ["Listed in", insertSeparators(listedClasses)],
      ["Candidates", candidates.map(renderCandidate)],
    ),
    renderDecisionControls(suggestion, headword),
  );
}

async function renderSuggestionsPage(selectedKind) {
  const suggestions = (await loadData("suggestions")).filter(
    ({ kind }) => !selectedKind || kind === selectedKind,
  );
  const command = createElement("code", "verbspark export NEW --verbnet PATH --out DIR");
  return [
    renderHeading(
      "queue",
      "Suggestions for VerbNet",
      formatCount(suggestions.length, "suggestion"),
      `${formatNumber(suggestions.filter(findDecision).length)} decided`,
    ),
    createElement(
      "nav.initials",
      { "aria-label": "Kinds" },
      renderLink("all", "suggestions"),
      ["verb", "sense"].map((kind) => renderLink(`new ${kind}s`, "suggestions", kind)),
    ),
    renderNote([
      "Decisions are edits. Once they are applied, ",
      command,
      " adds the accepted members to a copy of VerbNet.",
    ]),
    renderPaginatedList("div", suggestions, renderSuggestion, 20, { pageSize: 50 }),
  ];
}
