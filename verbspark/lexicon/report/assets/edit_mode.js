"use strict";
// Edit mode: its toolbar, the controls that it adds to entries, and the page of edits.

const EDIT_TITLES = {
  split: "created by a split",
  reduced: "lost instances",
  merge: "merged",
  move: "gained examples",
  hide: "hidden examples",
  name: "named",
  definition: "defined",
  class: "class changed",
};

function startEditMode() {
  loadEditLog();
  const toggleEditMode = () => updateEditLog({ isEditMode: !editLog.isEditMode });
  const buttons = {
    toggle: renderButton("Edit", toggleEditMode, { "aria-keyshortcuts": "E" }),
    undo: renderButton("Undo", undoEdit),
    redo: renderButton("Redo", redoEdit),
    download: renderButton("Download", () => downloadEdits(editLog.edits)),
  };
  const status = createElement("p", { role: "status" });
  const toolbar = document.querySelector("#edit-toolbar");
  toolbar.append(status, buttons.undo, buttons.redo, buttons.download);
  document.querySelector("#menu").append(buttons.toggle);

  const updateToolbar = () => {
    const { edits, undoStack, redoStack, isEditMode } = editLog;
    toolbar.hidden = !isEditMode;
    buttons.toggle.setAttribute("aria-pressed", isEditMode);
    buttons.toggle.textContent = edits.length && !isEditMode ? `Edit (${edits.length})` : "Edit";
    buttons.undo.disabled = !undoStack.length;
    buttons.redo.disabled = !redoStack.length;
    buttons.download.disabled = !edits.length;
    const message = isEditLogStored
      ? (edits.at(-1)?.summary ?? "Use the buttons on a verb's or a class's page.")
      : "This browser does not store the edits: download them before you leave.";
    const link = renderLink(formatCount(edits.length, "pending edit"), "edits");
    status.replaceChildren(link, " · ", renderIsolatedText(message));
  };
  updateToolbar();
  addEventListener("editlogchange", () => {
    updateToolbar();
    setTimeout(refreshPage); // after a dialog has closed and returned the focus
  });
  addEventListener("storage", ({ key }) => {
    if (!key?.endsWith(getEditLogKey())) return;
    loadEditLog(); // changed in another tab
    dispatchEvent(new Event("editlogchange"));
  });
  addEventListener("keydown", (event) => {
    if (isTextEntry(event) || event.altKey) return;
    const [key, hasModifier] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
    if (key === "e" && !hasModifier) toggleEditMode();
    else if (!hasModifier || !editLog.isEditMode) return;
    else if (key === "y" || (key === "z" && event.shiftKey)) redoEdit();
    else if (key === "z") undoEdit();
    else return;
    event.preventDefault();
  });
}

const isVerbDropped = ({ verb }) => listPendingEntries("drop").some((drop) => drop.verb === verb);
const isVerbEditable = (verb) => editLog.isEditMode && !isVerbDropped(verb);

/** A row of buttons for `actions`, by title. `owner` identifies it across re-rendering. */
function renderControls(owner, actions) {
  const buttons = Object.entries(actions)
    .filter(([, action]) => action)
    .map(([title, action]) => renderButton(title, action));
  return createElement("div.controls", { "data-owner": owner }, buttons);
}

function renderPendingEdit(edit, content = edit.summary) {
  const button = renderButton("Remove", () => removeEdit(edit), { title: edit.summary });
  return createElement("li", createElement("span", { dir: "auto" }, content), button);
}

/** List the pending edits for which `isShown` is true. */
function renderPendingEdits(isShown) {
  const edits = editLog.isEditMode ? editLog.edits.filter(isShown) : [];
  return (
    edits.length > 0 &&
    createElement(
      "ul.pending",
      edits.map((e) => renderPendingEdit(e)),
    )
  );
}

/** `entry`, a sense or class, as edit mode shows it. */
const previewEntry = (entry) => (editLog.isEditMode ? applyPendingNames(entry) : entry);

/** The definition of `entry`, a sense or class, and how applied edits changed it. */
function renderAnnotations({ definition, edits = [] }) {
  const titles = edits.map((kind) => EDIT_TITLES[kind] ?? kind).join(", ");
  return [
    definition && createElement("p.definition", { dir: "auto" }, definition),
    edits.length > 0 && createElement("p.edited", renderLink("Edited", "edits"), `: ${titles}`),
  ];
}

const renderVerbControls = (verb) => [
  editLog.isEditMode &&
    renderControls(`verb ${verb.verb}`, {
      "Drop verb": !isVerbDropped(verb) && (() => dropVerb(verb)),
    }),
  isVerbDropped(verb) && renderPendingEdits((edit) => edit.verb === verb.verb),
];

/** `sense` has no `count` if a pending split creates it. */
function renderSenseControls(verb, sense, classSection) {
  if (!isVerbEditable(verb)) return null;
  const actions = {
    "Name…": sense.count && (() => showSenseNameDialog(verb, sense)),
    "Merge…": listPendingSenses(verb).length > 1 && (() => showSenseMergeDialog(verb, sense)),
    "Split…": sense.count && (() => showSplitDialog(verb, sense)),
    "Class…": hasPage("classes") && (() => showSenseClassDialog(verb, sense, classSection)),
  };
  const isShown = (edit) => edit.senses?.includes(sense.sense) || edit.createdSense === sense.sense;
  return [
    renderControls(`sense ${sense.sense}`, isMergedAway(sense.sense, "senses") ? {} : actions),
    renderPendingEdits(isShown),
  ];
}

/** A card for each sense that a pending split adds to `verb`. */
function renderNewSenseCards(verb, classSection) {
  const renderCard = (sense) =>
    createElement(
      "article.sense.new",
      createElement("div.title", createElement("h2", sense.label), createElement("p", "new sense")),
      renderAnnotations(sense),
      renderSenseControls(verb, sense, classSection),
    );
  const newSenses = isVerbEditable(verb) ? listPendingSenses(verb).filter((s) => !s.count) : [];
  return newSenses.map(renderCard);
}

function renderExampleControls(example, verb, senseId) {
  if (!isVerbEditable(verb)) return null;
  const exampleId = getExampleId(verb, example);
  const edit = editLog.edits.find((other) => other.exampleId === exampleId);
  if (edit) {
    const [[, { to }]] = edit.entries;
    const title = to ? `Do not move to ${to}` : "Do not hide";
    const controls = renderControls(exampleId, { [title]: () => removeEdit(edit) });
    controls.classList.add("removed");
    return controls;
  }
  return renderControls(exampleId, {
    "Move…": listPendingSenses(verb).length > 1 && (() => showMoveDialog(example, verb, senseId)),
    Hide: () => hideExample(example, verb),
  });
}

function renderClassControls(verbClass, classSection) {
  if (!editLog.isEditMode) return null;
  const id = verbClass.verb_class;
  const actions = {
    "Name…": () => showClassNameDialog(verbClass, classSection),
    "Merge…": () => showClassMergeDialog(verbClass, classSection),
  };
  return [
    renderControls(`class ${id}`, isMergedAway(id, "classes") ? {} : actions),
    renderPendingEdits((edit) => edit.classes?.includes(id)),
  ];
}

function renderAppliedEdits() {
  const revertedNumbers = listPendingEntries("revert").map(({ edit }) => edit);
  const renderRow = ({ number, kind, entry, reason }) => {
    const revertEdit = () =>
      addEdit({ summary: `Revert edit ${number}`, entries: [["revert", { edit: number }]] });
    const action = !revertedNumbers.includes(number) && revertEdit;
    return [
      `${number}`,
      kind,
      formatTomlPairs(entry).join(", "),
      reason ? createElement("span.error", `no longer applies: ${reason}`) : "applied",
      editLog.isEditMode ? renderControls(`edit ${number}`, { Revert: action }) : "",
    ];
  };
  return renderTable(["number", "kind", "entry", "state", ""], overview.edits.map(renderRow));
}

function renderOtherEditLog([key, edits]) {
  const discardEdits = () => {
    if (!confirm(`Discard ${formatCount(edits.length, "edit")}? This cannot be undone.`)) return;
    writeStoredValue("localStorage", key, null);
    refreshPage();
  };
  return renderSection(
    `Edits for the earlier model ${key.slice(getEditLogPrefix().length)}`,
    renderNote("They were made in the report that was here before, and use the ids of its run."),
    renderControls(key, { Download: () => downloadEdits(edits), Discard: discardEdits }),
    createElement(
      "ul",
      edits.map(({ summary }) => createElement("li", summary)),
    ),
  );
}

function renderEditsPage() {
  const renderEdit = (edit) => {
    const route = edit.verb ? ["verb", edit.verb] : edit.classes && ["class", edit.classes[0]];
    return renderPendingEdit(edit, route ? renderLink(edit.summary, ...route) : edit.summary);
  };
  const command = createElement("code", "verbspark edit RUN edits.toml --out NEW");
  return [
    renderHeading("edits", "Edits", `${formatNumber(editLog.edits.length)} pending`),
    renderSection(
      "Pending",
      renderNote(["These are stored only in this browser. Download them, and run ", command]),
      createElement("ul.pending", editLog.edits.map(renderEdit)),
    ),
    overview.edits.length > 0 && renderSection("In this run", renderAppliedEdits()),
    listOtherEditLogs().map(renderOtherEditLog),
  ];
}
