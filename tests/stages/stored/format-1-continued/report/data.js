"use strict";
// Loading the scripts in data/, each of which calls `receive`. sections.py writes them.

const received = new Map();
const requested = new Map();
const sections = new Map();

function receive(name, value) {
  received.set(name, value);
}

function load(name) {
  if (!requested.has(name)) {
    const script = h("script", { src: `data/${name}.js?${document.body.dataset.build}` });
    const arrival = new Promise((resolve, reject) => {
      script.onload = () => resolve(received.get(name));
      script.onerror = () => {
        requested.delete(name);
        reject(new Error(`data/${name}.js is missing. Copy the report's whole folder.`));
      };
    });
    requested.set(name, arrival);
    document.head.append(script);
  }
  return requested.get(name);
}

/** A value with its fields' names put back. */
function decoded(value, layout) {
  if (layout === null || value === null) return value;
  if (Array.isArray(layout)) return value.map((item) => decoded(item, layout[0]));
  const fields = Object.entries(layout);
  return Object.fromEntries(fields.map(([name, part], n) => [name, decoded(value[n], part)]));
}

class Section {
  constructor(name, { key, columns, starts, layout }) {
    Object.assign(this, { name, columns, starts, layout, keys: columns[key] });
  }

  has(key) {
    return this.keys.includes(key);
  }

  /** Row numbers, commonest first. */
  get byCount() {
    const counts = this.columns.count;
    return (this.order ??= [...counts.keys()].sort((a, b) => counts[b] - counts[a]));
  }

  async entry(key) {
    const row = this.keys.indexOf(key);
    if (row < 0) return null;
    const part = this.starts.findLastIndex((start) => start <= row);
    const entries = await load(`${this.name}-${part}`);
    return decoded(entries[row - this.starts[part]], this.layout);
  }
}

/** `verbs`, `classes`, `words` or `thesaurus`. */
async function section(name) {
  const index = await load(name);
  if (!sections.has(name)) sections.set(name, new Section(name, index));
  return sections.get(name);
}

const entry = async (name, key) => (await section(name)).entry(key);
