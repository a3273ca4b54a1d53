"use strict";
// Loads the scripts in data/, which data_files.py writes.

const valuesByName = new Map();
const requestsByName = new Map();
const sectionsByName = new Map();

/** The callback of every data script. Its name is part of the stored format. */
function receive(name, value) {
  valuesByName.set(name, value);
}

/** Return a promise of the value in data/`name`.js. Only a failed request is repeated. */
function loadData(name) {
  if (!requestsByName.has(name)) {
    const src = `data/${name}.js?${document.body.dataset.build}`;
    const script = createElement("script", { src });
    const request = new Promise((resolve, reject) => {
      // A truncated script loads, but does not call `receive`.
      script.onload = script.onerror = () => {
        if (valuesByName.has(name)) return resolve(valuesByName.get(name));
        requestsByName.delete(name);
        const hint = "Copy the entire report directory, or reload if it was rebuilt.";
        reject(new Error(`data/${name}.js is missing or damaged. ${hint}`));
      };
    });
    requestsByName.set(name, request);
    document.head.append(script);
  }
  return requestsByName.get(name);
}

let overview = null; // loaded before any page is rendered

async function loadOverview() {
  overview ??= await loadData("overview");
}

const hasPage = (name) => overview.pages.includes(name);

/** Return the values that have `layout`, consuming their arrays from the iterator `columns`. */
function decodeColumns(columns, layout) {
  if (layout === null) return columns.next().value;
  if (Array.isArray(layout)) {
    const lengths = columns.next().value;
    const items = decodeColumns(columns, layout[0]);
    let end = 0;
    return lengths.map((length) => items.slice(end, (end += length)));
  }
  const names = Object.keys(layout);
  const fields = names.map((name) => decodeColumns(columns, layout[name]));
  return fields[0].map((_, row) => {
    const value = {};
    names.forEach((name, index) => (value[name] = fields[index][row]));
    return value;
  });
}

/** The index of one type of entry. The entries are loaded on demand, one shard at a time. */
class Section {
  constructor(name, { key, columns, starts, layout }) {
    Object.assign(this, { name, columns, layout, shardOffsets: starts, keys: columns[key] });
    this.shards = []; // decoded
  }

  hasKey(key) {
    return this.keys.includes(key);
  }

  /** Return the index columns of `row`, by name. */
  getRow(row) {
    const pairs = Object.entries(this.columns).map(([name, values]) => [name, values[row]]);
    return Object.fromEntries(pairs);
  }

  /** Row indices, by descending count. */
  get rowsByCount() {
    const counts = this.columns.count;
    return (this.sortedRows ??= [...counts.keys()].sort((a, b) => counts[b] - counts[a]));
  }

  /** Return the entry of `key`, or null. */
  async loadEntry(key) {
    const row = this.keys.indexOf(key);
    if (row < 0) return null;
    const shardIndex = this.shardOffsets.findLastIndex((offset) => offset <= row);
    const columns = await loadData(`${this.name}-${shardIndex}`);
    const entries = (this.shards[shardIndex] ??= decodeColumns(columns.values(), this.layout));
    return structuredClone(entries[row - this.shardOffsets[shardIndex]]);
  }
}

/** `name` is a section of site.py. `forms` and `phrasal` have an index, but no entries. */
async function loadSection(name) {
  const index = await loadData(name);
  if (!sectionsByName.has(name)) sectionsByName.set(name, new Section(name, index));
  return sectionsByName.get(name);
}

const loadEntry = async (sectionName, key) => (await loadSection(sectionName)).loadEntry(key);
