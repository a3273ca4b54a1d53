"use strict";
// The reader's position in a page: expanded lists, open tables, scroll offsets and focus.

const FOCUSABLE_SELECTOR = "a, button, input, select, summary, article";

/** Return the JSON value of `key` in `window[storageName]`, or null. */
function readStoredValue(storageName, key) {
  try {
    return JSON.parse(window[storageName].getItem(`verbspark:${key}`));
  } catch {
    return null; // the browser's settings may block storage
  }
}

/** Store `value` under `key` in `window[storageName]`, and return whether that succeeded. */
function writeStoredValue(storageName, key, value) {
  try {
    window[storageName].setItem(`verbspark:${key}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

function listStoredKeys(storageName) {
  try {
    return Object.keys(window[storageName]).map((key) => key.replace(/^verbspark:/, ""));
  } catch {
    return [];
  }
}

function captureViewState(root) {
  const selectAll = (selector) => [...root.querySelectorAll(selector)];
  const focusedElement = document.activeElement?.closest(FOCUSABLE_SELECTOR);
  return {
    listSizes: selectAll(".paginated").map((list) => list.childElementCount),
    openFlags: selectAll("details").map((details) => details.open),
    focusIndex: selectAll(FOCUSABLE_SELECTOR).indexOf(focusedElement),
    sidebarListSizes: selectAll("aside .paginated").map((list) => list.childElementCount),
    sidebarScrollTop: root.querySelector("aside")?.scrollTop ?? 0,
    scrollY,
  };
}

function expandLists(root, listSizes) {
  // The collection is live: expanding a list inserts its nested lists after it, as when captured.
  const lists = root.getElementsByClassName("paginated");
  listSizes.forEach((size, index) => lists[index]?.expandTo(size));
}

function restoreSidebarState(root, { sidebarListSizes, sidebarScrollTop }) {
  const sidebar = root.querySelector("aside");
  if (!sidebar) return;
  expandLists(sidebar, sidebarListSizes);
  sidebar.scrollTop = sidebarScrollTop;
}

function restoreViewState(root, state) {
  expandLists(root, state.listSizes);
  restoreSidebarState(root, state);
  root.querySelectorAll("details").forEach((details, i) => (details.open = state.openFlags[i]));
  root.querySelectorAll(FOCUSABLE_SELECTOR)[state.focusIndex]?.focus({ preventScroll: true });
  scrollTo(0, state.scrollY);
}

/** Replace the content of `root`, and keep the focused control, or a card, where it is on screen. */
function replaceContentInPlace(root, content) {
  const state = captureViewState(root);
  const focusedElement = root.contains(document.activeElement) ? document.activeElement : null;
  const anchor =
    focusedElement?.closest("[data-owner]") ??
    [...root.querySelectorAll("[data-owner]")].find((e) => e.getBoundingClientRect().bottom > 0);
  const anchorTop = anchor?.getBoundingClientRect().top;
  root.replaceChildren(content);
  restoreViewState(root, { ...state, focusIndex: -1 });
  const newAnchor = [...root.querySelectorAll("[data-owner]")].find(
    ({ dataset }) => dataset.owner === anchor?.dataset.owner,
  );
  if (newAnchor && state.scrollY) scrollBy(0, newAnchor.getBoundingClientRect().top - anchorTop);
  if (!focusedElement || focusedElement === root) return;
  const controls = anchor?.contains(focusedElement) ? newAnchor?.querySelectorAll("a, button") : [];
  const sameControl = [...(controls ?? [])].find(
    (e) => e.textContent === focusedElement.textContent,
  );
  const target = focusedElement === anchor ? newAnchor : (sameControl ?? controls?.[0]);
  (target ?? root).focus({ preventScroll: true });
}
