"use strict";
// The router: renders the page that the URL fragment names, such as #/verb/run/run.2.

const PAGE_RENDERERS = new Map([
  ["", renderOverviewPage],
  ["verbs", renderVerbIndexPage],
  ["verb", renderVerbPage],
  ["lines", renderLinesPage],
  ["classes", renderClassIndexPage],
  ["class", renderClassPage],
  ["word", renderWordPage],
  ["pair", renderVerbPairPage],
  ["search", renderSearchPage],
  ["corpora", renderCorporaPage],
  ["changes", renderChangesPage],
  ["suggestions", renderSuggestionsPage],
  ["edits", renderEditsPage],
]);
const MENU_TITLES = {
  verbs: "Verbs",
  classes: "Classes",
  pair: "Two verbs",
  corpora: "Two corpora",
  changes: "Changes",
  suggestions: "Suggestions",
};
// The command that adds each optional page to the report.
const PAGE_COMMANDS = new Map([
  ["corpora", "verbspark compare --report"],
  ["changes", "verbspark run --from"],
  ["suggestions", "verbspark suggest --report"],
]);
const mainElement = document.querySelector("main");
let displayedRoute = null; // {hash, entryId}
let renderCount = 0;

async function renderRoute(hash) {
  try {
    await loadOverview();
    renderHeader();
    const [, pageName = "", ...parameters] = hash.split("/").map(decodeURIComponent);
    const command = PAGE_COMMANDS.get(pageName);
    if (!PAGE_RENDERERS.has(pageName) || (command && !hasPage(pageName))) {
      const hint = command && ["It is added by ", createElement("code", command), "."];
      return [renderHeading("not found", pageName, "This report has no such page."), hint];
    }
    return await PAGE_RENDERERS.get(pageName)(...parameters);
  } catch (error) {
    const retryLink = createElement("a", { href: hash || "#/" }, "Try again");
    return [
      renderHeading("error", "This page cannot be shown"),
      renderNote(error.message),
      retryLink,
    ];
  }
}

function renderHeader() {
  const menu = document.querySelector("#menu");
  if (menu.childElementCount) return;
  const pageNames = Object.keys(MENU_TITLES).filter(hasPage);
  menu.append(...pageNames.map((pageName) => renderLink(MENU_TITLES[pageName], pageName)));
  document.querySelector("#home").append(" ", createElement("span", overview.name));
  startEditMode();
}

/** Return the id of the current history entry, under which its view state is stored. */
function getHistoryEntryId() {
  if (!history.state?.entryId) history.replaceState({ entryId: `${Math.random()}` }, "");
  return history.state.entryId;
}

function saveViewState() {
  if (!displayedRoute) return;
  writeStoredValue(
    "sessionStorage",
    `view:${displayedRoute.entryId}`,
    captureViewState(mainElement),
  );
}

/** With `isRestored`, return to the view state with which the current history entry was left. */
async function showCurrentRoute(isRestored) {
  saveViewState();
  const [hash, entryId, renderIndex] = [location.hash, getHistoryEntryId(), ++renderCount];
  const page = await renderRoute(hash);
  if (renderIndex !== renderCount) return; // superseded by a later navigation
  const getEntryRoute = (route) => route.split("/").slice(0, 3).join("/");
  const isSameEntry = displayedRoute && getEntryRoute(displayedRoute.hash) === getEntryRoute(hash);
  const previousState = isSameEntry && captureViewState(mainElement);
  mainElement.replaceChildren(createElement("div", page));
  if (displayedRoute) mainElement.focus({ preventScroll: true });
  displayedRoute = { hash, entryId };

  const storedState = isRestored && readStoredValue("sessionStorage", `view:${entryId}`);
  if (storedState) return restoreViewState(mainElement, storedState);
  if (previousState) restoreSidebarState(mainElement, previousState);
  const selectedElement = mainElement.querySelector(".selected");
  if (selectedElement) selectedElement.scrollIntoView();
  else scrollTo(0, 0);
  (selectedElement ?? mainElement.querySelector("[data-focus]"))?.focus({ preventScroll: true });
}

/** Render the current route again in place, since the pending edits changed. */
async function refreshPage() {
  const renderIndex = renderCount;
  const page = await renderRoute(location.hash);
  if (renderIndex !== renderCount || location.hash !== displayedRoute?.hash) return;
  replaceContentInPlace(mainElement, createElement("div", page));
}

/** Go to the fragment `href`. The browser fires no event if it is the current one. */
function navigateTo(href) {
  if (new URL(href, location.href).href === location.href) showCurrentRoute(false);
  else location.hash = href;
}

async function findSuggestions(query) {
  const matches = await searchAllSections(query);
  const name = `All ${formatCount(matches.length, "result")}`;
  const allResults = { href: buildRoute("search", query.trim()), name };
  return matches.length ? [...matches.slice(0, 12), allResults] : [];
}

function startApplication() {
  document
    .querySelector("#search")
    .append(renderSearchBox("query", "Search a verb, an argument or a class", findSuggestions));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || isTextEntry(event)) return;
    event.preventDefault();
    document.querySelector("#query").focus({ preventScroll: true });
  });
  addEventListener("click", (event) => {
    const href = event.target.closest("a[href^='#']")?.getAttribute("href");
    if (!href || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigateTo(href);
  });
  // Rendering is asynchronous, so automatic scroll restoration would run too early.
  history.scrollRestoration = "manual";
  addEventListener("pagehide", saveViewState);
  addEventListener("hashchange", () => showCurrentRoute(true));
  const header = document.querySelector("header");
  new ResizeObserver(() =>
    document.documentElement.style.setProperty("--header-height", `${header.offsetHeight}px`),
  ).observe(header);
  showCurrentRoute(true);
}

startApplication();
