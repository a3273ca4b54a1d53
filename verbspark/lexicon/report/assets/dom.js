"use strict";
// DOM construction. Strings become text nodes and attribute values, and are never parsed as HTML.

const SVG_TAGS = ["svg", "polyline", "line", "text"];

/**
 * Create the element that `selector` describes: `createElement("td.number", {title: "…"}, "7")`.
 * In `children`, plain objects are attributes, arrays are flattened, and null or false is skipped.
 */
function createElement(selector, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const element = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classNames.length) element.classList.add(...classNames);
  for (const child of children.flat(Infinity)) {
    if (child === null || child === undefined || child === false || child === "") continue;
    if (child.constructor !== Object) element.append(child);
    else for (const [name, value] of Object.entries(child)) element.setAttribute(name, value);
  }
  return element;
}

const buildRoute = (...segments) => "#/" + segments.map(encodeURIComponent).join("/");
const renderLink = (content, ...segments) =>
  createElement("a", { href: buildRoute(...segments), dir: "auto" }, content);
const insertSeparators = (items, separator = ", ") =>
  items.flatMap((item, index) => (index ? [separator, item] : [item]));

const formatNumber = new Intl.NumberFormat("en").format;
const formatPercent = (share) =>
  share > 0 && share < 0.005 ? "<1%" : Math.round(100 * share) + "%";
const formatCount = (count, noun, plural = noun + "s") =>
  `${formatNumber(count)} ${count === 1 ? noun : plural}`;

/** Set the background bar of `element` to `share` of its width, clamped to [0, 1]. */
function setBarWidth(element, share) {
  element.style.setProperty("--share", Math.max(0, Math.min(1, share)));
  return element;
}

/** Columns after the first are right-aligned if any of `rows` has a numeric value there. */
function renderTable(headings, rows, initialCount = 100) {
  const isNumeric = (value) => typeof value === "number" || /^[-−+<]?[\d.,]+%?$/.test(value);
  const numericMask = headings.map(
    (_, column) => column > 0 && rows.some((row) => isNumeric(row[column])),
  );
  const renderRow = (cellTag, values) => {
    const renderCell = (value, column) =>
      createElement(
        numericMask[column] ? `${cellTag}.number` : cellTag,
        typeof value === "number" ? formatNumber(value) : value,
      );
    return createElement("tr", values.map(renderCell));
  };
  const renderBodyRow = (row) => renderRow("td", row);
  const [body, button] = renderPaginatedList("tbody", rows, renderBodyRow, initialCount);
  const table = createElement("table", createElement("thead", renderRow("th", headings)), body);
  return [createElement("div.scrollable", { tabindex: 0 }, table), button];
}

function renderButton(content, handleClick, attributes = {}) {
  const button = createElement("button", { type: "button" }, attributes, content);
  button.addEventListener("click", handleClick);
  return button;
}

/** Whether the key of `event` is input to a form, and so not a shortcut. */
const isTextEntry = ({ target }) => Boolean(target.closest?.("input, select, textarea, dialog"));

/**
 * Append the first `initialCount` of `items` to a new `selector` element. Return it
 * with a button that appends `pageSize` more, and an `endNote` that follows the last item.
 */
function renderPaginatedList(selector, items, renderItem, initialCount, options = {}) {
  const { pageSize = 200, noun, endNote } = options;
  const list = createElement(selector);
  const note = endNote && createElement("p.end-note", endNote);
  const button = renderButton("", () => {
    const firstIndex = list.childElementCount;
    list.expandTo(firstIndex + pageSize);
    const firstElement = list.children[firstIndex];
    if (!firstElement.matches("a")) firstElement.tabIndex = -1;
    firstElement.focus({ preventScroll: true });
  });
  button.className = "show-more";
  list.classList.add("paginated");
  list.expandTo = (size) => {
    list.append(...items.slice(list.childElementCount, size).map((item) => renderItem(item)));
    const hiddenCount = items.length - list.childElementCount;
    button.hidden = hiddenCount === 0;
    button.textContent = noun
      ? formatCount(hiddenCount, `more ${noun}`)
      : `${formatNumber(hiddenCount)} more`;
    if (note) note.hidden = hiddenCount > 0;
  };
  list.expandTo(initialCount);
  return [list, button, note];
}
