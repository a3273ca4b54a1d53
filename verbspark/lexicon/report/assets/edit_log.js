"use strict";
// The edits that the reader has made and not yet applied: their storage, undo history and file.
//
// A pending edit is {summary, entries, verb, senses, classes, createdSense}. `entries` are pairs of
// a table name and a table of the edits file. The other fields say where the report shows it.

const MAX_UNDO_DEPTH = 100;
const EMPTY_EDIT_LOG = { edits: [], undoStack: [], redoStack: [], isEditMode: false };
let editLog = EMPTY_EDIT_LOG;
let isEditLogStored = true;

// Ids have a meaning only in one lexicon, and all `file:` pages may share one storage.
const getEditLogPrefix = () => `edits:${location.pathname.replace(/index\.html$/, "")}:`;
const getEditLogKey = () => getEditLogPrefix() + overview.model_id;

function loadEditLog() {
  editLog = readStoredValue("localStorage", getEditLogKey()) ?? editLog;
}

function updateEditLog(changes) {
  editLog = { ...editLog, ...changes };
  isEditLogStored = writeStoredValue("localStorage", getEditLogKey(), editLog);
  dispatchEvent(new Event("editlogchange"));
}

function replaceEdits(edits) {
  const undoStack = [...editLog.undoStack, editLog.edits].slice(-MAX_UNDO_DEPTH);
  updateEditLog({ edits, undoStack, redoStack: [], isEditMode: true });
}

/** Add `edit`, in place of the pending edits for which `isSuperseded` is true. */
function addEdit(edit, isSuperseded = () => false) {
  replaceEdits([...editLog.edits.filter((other) => !isSuperseded(other)), edit]);
}

/** Remove `edit`, and the edits that refer to the sense that it creates. */
function removeEdit(edit) {
  const isDependent = (other) => edit.createdSense && other.senses?.includes(edit.createdSense);
  replaceEdits(editLog.edits.filter((other) => other !== edit && !isDependent(other)));
}

/** Move one state from the stack `sourceName` to `editLog.edits`, and the old one to the other. */
function stepEditHistory(sourceName, targetName) {
  if (!editLog[sourceName].length) return;
  updateEditLog({
    edits: editLog[sourceName].at(-1),
    [sourceName]: editLog[sourceName].slice(0, -1),
    [targetName]: [...editLog[targetName], editLog.edits],
  });
}

const undoEdit = () => stepEditHistory("undoStack", "redoStack");
const redoEdit = () => stepEditHistory("redoStack", "undoStack");

/** Return the pending tables named `kind`, in order. */
const listPendingEntries = (kind) =>
  editLog.edits.flatMap(({ entries }) =>
    entries.filter(([name]) => name === kind).map(([, entry]) => entry),
  );

/** Return `[key, edits]` for the edits made in the reports that this one has replaced. */
function listOtherEditLogs() {
  return listStoredKeys("localStorage")
    .filter((key) => key.startsWith(getEditLogPrefix()) && key !== getEditLogKey())
    .map((key) => [key, readStoredValue("localStorage", key)?.edits ?? []])
    .filter(([, edits]) => edits.length);
}

function formatTomlValue(value) {
  if (Array.isArray(value)) return `[${value.map(formatTomlValue).join(", ")}]`;
  if (typeof value === "object") return `{ ${formatTomlPairs(value).join(", ")} }`;
  if (typeof value !== "string") return `${value}`;
  // JSON's escapes are valid in TOML, which also forbids a literal U+007F.
  return JSON.stringify(value.toWellFormed()).replaceAll("\x7f", "\\u007f");
}

const formatTomlPairs = (table) =>
  Object.entries(table)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key} = ${formatTomlValue(value)}`);

/** Return the edits file of `edits`. Equal tables, such as a new class's, are written once. */
function formatEditsFile(edits) {
  const formatEntry = ([kind, entry]) => [`[[${kind}]]`, ...formatTomlPairs(entry), ""].join("\n");
  const tables = edits.flatMap(({ entries }) => entries).map(formatEntry);
  const distinctTables = tables.filter((table, index) => tables.lastIndexOf(table) === index);
  return ["# Apply with: verbspark edit RUN edits.toml --out NEW\n", ...distinctTables].join("\n");
}

function downloadEdits(edits) {
  const href = URL.createObjectURL(
    new Blob([formatEditsFile(edits)], { type: "application/toml" }),
  );
  createElement("a", { href, download: "edits.toml" }).click();
}
