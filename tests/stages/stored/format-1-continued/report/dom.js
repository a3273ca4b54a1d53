"use strict";
// Building pages. Strings only ever become text nodes and attribute values, never markup.

/** An element: `h("td.number", {title: "…"}, children…)`. Null and false children are left out. */
function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = ["svg", "polyline", "line", "text"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child === null || child === undefined || child === false) continue;
    if (child.constructor !== Object) element.append(child);
    else for (const [name, value] of Object.entries(child)) element.setAttribute(name, value);
  }
  return element;
}

const route = (...parts) => "#/" + parts.map(encodeURIComponent).join("/");
const link = (text, ...parts) => h("a", { href: route(...parts), dir: "auto" }, text);
const separated = (items, mark = ", ") => items.flatMap((item, n) => (n ? [mark, item] : [item]));

const number = new Intl.NumberFormat("en").format;
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : Math.round(100 * share) + "%");
const counted = (n, noun, plural = noun + "s") => `${number(n)} ${n === 1 ? noun : plural}`;

/** The element, with a bar behind or in it that the style sheet draws to this share. */
function measured(element, share) {
  element.style.setProperty("--share", Math.max(0, Math.min(1, share)));
  return element;
}

/** A table whose cells that hold numbers, or say that they do, are set flush right. */
function table(headings, rows) {
  const isNumber = (cell) => typeof cell === "number" || /^[-−+<]?[\d.,]+%?$/.test(cell);
  const numeric = headings.map((_, n) => n > 0 && rows.some((row) => isNumber(row[n])));
  const cell = (tag) => (value, n) =>
    h(numeric[n] ? tag + ".number" : tag, typeof value === "number" ? number(value) : value);
  const body = rows.map((row) => h("tr", row.map(cell("td"))));
  const whole = h("table", h("thead", h("tr", headings.map(cell("th")))), h("tbody", body));
  return h("div.scrolls", { tabindex: 0 }, whole);
}

/** The first items, and a button that shows `step` more each time. */
function growing(container, items, render, first, step = 200) {
  const button = h("button.more", { type: "button" });
  let shown = 0;
  const show = (count) => {
    const added = items.slice(shown, (shown += count)).map(render);
    container.append(...added);
    button.hidden = shown >= items.length;
    button.textContent = `${number(Math.max(items.length - shown, 0))} more`;
    return added;
  };
  button.addEventListener("click", () => {
    const next = show(step)[0];
    if (!next.matches("a")) next.tabIndex = -1;
    next.focus({ preventScroll: true });
  });
  show(first);
  return [container, button];
}
