"use strict";
// The forms of edit mode. Each adds one pending edit. `verb` is an entry of the section `verbs`.

/** Show a modal form of `fields`. `submitForm(formData)` returns an error message, or nothing. */
function showFormDialog(title, fields, submitForm) {
  const message = createElement("p.error", { role: "alert" });
  const form = createElement(
    "form",
    createElement("h2", { id: "dialog-title", dir: "auto" }, title),
    fields,
    createElement(
      "footer",
      message,
      createElement("button.primary", { type: "submit" }, "Save"),
      renderButton("Cancel", () => dialog.close()),
    ),
  );
  const dialog = createElement("dialog", { "aria-labelledby": "dialog-title" }, form);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const error = submitForm(new FormData(form));
    if (error) message.textContent = error;
    else dialog.close();
  });
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

const renderTextField = (title, name, value, attributes = {}) =>
  createElement(
    "label.field",
    title,
    createElement(
      "input",
      { name, value: value ?? "", dir: "auto", autocomplete: "off" },
      attributes,
    ),
  );
const renderChoice = (type, name, value, content, isChecked = false) =>
  createElement(
    "label.choice",
    createElement("input", { type, name, value }, isChecked && { checked: "" }),
    createElement("span", content),
  );
const renderFieldset = (legend, ...choices) =>
  createElement("fieldset", createElement("legend", legend), choices);
const renderNameFields = ({ name, definition }) => [
  renderTextField("Name", "name", name),
  renderTextField("Definition", "definition", definition),
];

/** Return the single-line text of the field `name`, or undefined if it is empty. */
const readTextField = (formData, name) =>
  formData
    .get(name)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .normalize() || undefined;
const readNameFields = (formData) => ({
  name: readTextField(formData, "name"),
  definition: readTextField(formData, "definition"),
});
const getExampleKey = ({ text, start }) => ({ text, start });

/** Return `entry`, a sense or class, with the name and definition that pending edits give it. */
function applyPendingNames(entry) {
  const [id, kind, listName] = entry.sense
    ? [entry.sense, "sense", "senses"]
    : [entry.verb_class, "class", "classes"];
  const tables = [
    ...listPendingEntries("merge").filter((merge) => merge[listName]?.[0] === id),
    ...listPendingEntries(kind).filter((table) => table.id === id),
  ];
  const getLastValue = (key) => tables.findLast((table) => table[key])?.[key] ?? entry[key];
  const name = getLastValue("name");
  return { ...entry, name, label: name ?? entry.label, definition: getLastValue("definition") };
}

/** Whether a pending merge retires the sense or class `id`. `listName` is `senses` or `classes`. */
const isMergedAway = (id, listName) =>
  listPendingEntries("merge").some((merge) => merge[listName]?.indexOf(id) > 0);

/** Return the senses that `verb` has after the pending edits. New ones have no `count`. */
function listPendingSenses(verb) {
  const newSenses = editLog.edits
    .filter((edit) => edit.verb === verb.verb && edit.createdSense)
    .map(({ createdSense, entries: [[, split]] }) => ({ ...split, sense: createdSense }));
  return [...verb.senses, ...newSenses]
    .filter(({ sense }) => !isMergedAway(sense, "senses"))
    .map(applyPendingNames);
}

/** Return an error message if a sense of `verb` outside `senseIds` already has `name`. */
function validateSenseName(verb, name, senseIds) {
  const isConflict = (sense) => sense.name === name && !senseIds.includes(sense.sense);
  const hasConflict = name && [...listPendingSenses(verb), ...verb.senses].some(isConflict);
  return hasConflict ? `Another sense of ${verb.verb} is named “${name}”.` : undefined;
}

const renderSenseChoices = (type, verb, excludedId) =>
  listPendingSenses(verb)
    .filter(({ sense }) => sense !== excludedId)
    .map(({ sense, label, count }) => {
      const details = count ? `${sense} · ${formatNumber(count)}` : "new";
      return renderChoice(type, "sense", sense, [renderLabel(label), " ", renderSmall(details)]);
    });

/** `target` has the fields of the pending edit that say where it is shown. */
function showNameDialog(kind, id, entry, target, validateName) {
  showFormDialog(`Name or define ${id}`, renderNameFields(entry), (formData) => {
    const { name, definition } = readNameFields(formData);
    if (!name && !definition) return "Give a name or a definition.";
    const error = validateName(name);
    if (error) return error;
    const changes = [name && `name it “${name}”`, definition && `define it as “${definition}”`];
    const summary = `${id}: ${changes.filter(Boolean).join(" and ")}`;
    const namedId = `${kind} ${id}`;
    const edit = { summary, entries: [[kind, { id, name, definition }]], namedId, ...target };
    addEdit(edit, (other) => other.namedId === namedId);
  });
}

function showSenseNameDialog(verb, sense) {
  const target = { verb: verb.verb, senses: [sense.sense] };
  const validateName = (name) => validateSenseName(verb, name, [sense.sense]);
  showNameDialog("sense", sense.sense, sense, target, validateName);
}

function showSenseMergeDialog(verb, sense) {
  const fields = [
    renderFieldset("Senses to merge", renderSenseChoices("checkbox", verb, sense.sense)),
    renderNameFields({}),
  ];
  showFormDialog(`Merge into ${sense.sense}`, fields, (formData) => {
    const senses = [sense.sense, ...formData.getAll("sense")];
    if (senses.length < 2) return "Choose at least one sense.";
    const names = readNameFields(formData);
    const error = validateSenseName(verb, names.name, senses);
    if (error) return error;
    const summary = `Merge ${senses.slice(1).join(", ")} into ${sense.sense}`;
    addEdit({ summary, entries: [["merge", { senses, ...names }]], verb: verb.verb, senses });
  });
}

function showSplitDialog(verb, sense) {
  const renderSlotChoices = ({ slot, title, fillers }) =>
    renderFieldset(
      title,
      fillers.map(({ filler }) =>
        renderChoice("checkbox", "fillers", `${slot}:${filler}`, formatFiller(filler)),
      ),
    );
  const exampleChoices = sense.examples.map((example, index) =>
    renderChoice("checkbox", "examples", index, renderHighlightedText(example, 0, Infinity)),
  );
  const frameChoices = sense.frames.map(({ frame }) =>
    renderChoice("radio", "frame", frame, frame),
  );
  const panels = Object.entries({
    fillers: [
      sense.slots.filter(hasNonClausalFiller).map(renderSlotChoices),
      renderChoice("checkbox", "exact", "on", "Take only these fillers, and no similar ones"),
    ],
    frame: renderFieldset("Frame", frameChoices),
    examples: exampleChoices.length > 0 && renderFieldset("Examples", exampleChoices),
  })
    .filter(([, content]) => content)
    .map(([basis, content], index) => [
      basis,
      createElement("div", index > 0 && { hidden: "" }, content),
    ]);
  const basisChoices = renderFieldset(
    "Split by",
    panels.map(([basis], index) => renderChoice("radio", "basis", basis, basis, index === 0)),
  );
  basisChoices.addEventListener("change", ({ target }) =>
    panels.forEach(([basis, panel]) => (panel.hidden = basis !== target.value)),
  );
  const fields = [
    renderNameFields({}),
    renderChoice("checkbox", "all", "on", `Take instances from every sense of ${verb.verb}`),
    basisChoices,
    panels.map(([, panel]) => panel),
  ];
  showFormDialog(`Split a new sense from ${sense.sense}`, fields, (formData) => {
    const [names, basis] = [readNameFields(formData), formData.get("basis")];
    const values = formData.getAll(basis);
    if (!names.name) return "Name the new sense.";
    if (!values.length) return `Choose the ${basis} of the new sense.`;
    const error = validateSenseName(verb, names.name, []);
    if (error) return error;
    const [criterion, description] = {
      fillers: () => [values, values.map(formatSlotFiller).join("; ")],
      frame: () => [values[0], values[0]],
      examples: () => [
        values.map((index) => getExampleKey(sense.examples[index])),
        formatCount(values.length, "example"),
      ],
    }[basis]();
    const scope = formData.has("all") ? { verb: verb.verb } : { sense: sense.sense };
    const exact = (basis === "fillers" && formData.has("exact")) || undefined;
    addEdit({
      summary: `Split “${names.name}” from ${scope.verb ?? scope.sense} by ${description}`,
      entries: [["split", { ...scope, ...names, [basis]: criterion, exact }]],
      verb: verb.verb,
      senses: [sense.sense],
      createdSense: `${verb.verb}:${names.name}`,
    });
  });
}

/** A text field that offers `options`, pairs of a value and a description. */
const renderAutocompleteField = (title, name, options) => [
  renderTextField(title, name, "", { list: "dialog-options" }),
  createElement(
    "datalist",
    { id: "dialog-options" },
    options.map(([value, label]) => createElement("option", { value }, label)),
  ),
];

/** Return the classes that exist after the pending edits, as {verb_class, label, name}. */
function listPendingClasses(classSection) {
  const { keys, columns } = classSection;
  const newNames = listPendingEntries("class").flatMap(({ id, name }) => (id ? [] : [name]));
  const getClass = (row) => ({
    verb_class: keys[row],
    label: columns.label[row],
    name: columns.name[row],
  });
  return [
    ...classSection.rowsByCount.map(getClass).map(applyPendingNames),
    ...[...new Set(newNames)].map((name) => ({ verb_class: name, label: "new", isNew: true })),
  ].filter(({ verb_class }) => !isMergedAway(verb_class, "classes"));
}

const findClass = (classes, text) =>
  classes.find(({ verb_class, name }) => text && (verb_class === text || name === text));
const renderClassField = (title, classes) =>
  renderAutocompleteField(
    title,
    "class",
    classes.map(({ verb_class, label }) => [verb_class, label]),
  );

function showSenseClassDialog(verb, sense, classSection) {
  const classes = listPendingClasses(classSection);
  const field = renderClassField("A class, or the name of a new one", classes);
  showFormDialog(`Put ${sense.sense} in a class`, field, (formData) => {
    const text = readTextField(formData, "class");
    if (!text) return "Choose a class.";
    if (isMergedAway(text, "classes")) return `${text} is merged into another class.`;
    const { verb_class: classId, isNew } = findClass(classes, text) ?? {
      verb_class: text,
      isNew: true,
    };
    const entries = [["sense", { id: sense.sense, class: classId }]];
    if (isNew) entries.unshift(["class", { name: classId }]);
    const summary = `Put ${sense.sense} in ${isNew ? `the new class “${classId}”` : classId}`;
    const placedId = sense.sense;
    addEdit(
      { summary, entries, placedId, verb: verb.verb, senses: [sense.sense], classes: [classId] },
      (other) => other.placedId === placedId,
    );
  });
}

function showClassNameDialog(verbClass, classSection) {
  const id = verbClass.verb_class;
  const validateName = (name) => {
    const other = findClass(listPendingClasses(classSection), name);
    return other && other.verb_class !== id ? `Another class is named “${name}”.` : undefined;
  };
  showNameDialog("class", id, verbClass, { classes: [id] }, validateName);
}

function showClassMergeDialog({ verb_class: id }, classSection) {
  const others = listPendingClasses(classSection).filter((c) => c.verb_class !== id && !c.isNew);
  showFormDialog(`Merge into ${id}`, renderClassField("Class to merge", others), (formData) => {
    const other = findClass(others, readTextField(formData, "class"));
    if (!other) return "Choose another class of the list.";
    const classes = [id, other.verb_class];
    const summary = `Merge the class ${other.verb_class} into ${id}`;
    addEdit({ summary, entries: [["merge", { classes }]], classes });
  });
}

const getExampleId = (verb, { text, start }) => JSON.stringify([verb.verb, text, start]);

function showMoveDialog(example, verb, senseId) {
  const fields = [
    createElement("p", { dir: "auto" }, renderHighlightedText(example, 0, Infinity)),
    renderFieldset("Move to", renderSenseChoices("radio", verb, senseId)),
  ];
  showFormDialog("Move an example", fields, (formData) => {
    const to = formData.get("sense");
    if (!to) return "Choose a sense.";
    const entries = [["move", { example: getExampleKey(example), to }]];
    const exampleId = getExampleId(verb, example);
    addEdit(
      {
        summary: `Move to ${to}: ${example.text}`,
        entries,
        exampleId,
        verb: verb.verb,
        senses: [to],
      },
      (other) => other.exampleId === exampleId,
    );
  });
}

function hideExample(example, verb) {
  const entries = [["hide", { verb: verb.verb, example: getExampleKey(example) }]];
  const exampleId = getExampleId(verb, example);
  addEdit({ summary: `Hide: ${example.text}`, entries, exampleId, verb: verb.verb });
}

function dropVerb({ verb }) {
  // The edits file must have no other entry for a dropped verb.
  const edit = { summary: `Drop the verb ${verb}`, entries: [["drop", { verb }]], verb };
  addEdit(edit, (other) => other.verb === verb);
}
