"use strict";
// Shows the page that the address names, such as #/verb/run/run.2.

const PAGES = new Map([
  ["verbs", verbsPage],
  ["verb", verbPage],
  ["classes", classesPage],
  ["class", classPage],
  ["word", wordPage],
  ["pair", pairPage],
  ["search", searchPage],
  ["corpora", corporaPage],
  ["changes", changesPage],
]);
const main = document.querySelector("main");

async function pageAt(hash) {
  try {
    const [, name, ...parts] = hash.split("/").map(decodeURIComponent);
    return await (PAGES.get(name) ?? overviewPage)(...parts);
  } catch (error) {
    return [heading("error", "This page cannot be shown"), note(error.message)];
  }
}

async function show(event) {
  const { hash } = location;
  const page = await pageAt(hash);
  if (hash !== location.hash) return;
  main.replaceChildren(h("div", page));
  if (event) main.focus({ preventScroll: true });
  const wanted = main.querySelector(".wanted");
  if (history.state) scrollTo(0, history.state.scrolled);
  else if (wanted) wanted.scrollIntoView();
  else scrollTo(0, 0);
}

async function start() {
  const offer = async (text) => {
    const found = await searchAll(text, 5);
    const all = { href: route("search", text.trim()), name: "All results" };
    return found.length ? [...found, all] : [];
  };
  document
    .querySelector("#search")
    .append(searchBox("query", "Search a verb, an argument or a class", offer));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    document.querySelector("#query").focus();
  });
  // Pages are drawn after the browser would restore their scroll position, so that is done here.
  history.scrollRestoration = "manual";
  addEventListener("scrollend", () => history.replaceState({ scrolled: scrollY }, ""));
  addEventListener("hashchange", show);
  show();

  const { name, pages } = await load("overview");
  const menu = {
    verbs: "Verbs",
    classes: "Classes",
    pair: "Two verbs",
    corpora: "Two corpora",
    changes: "Changes",
  };
  const present = Object.keys(menu).filter((page) => pages.includes(page));
  document.querySelector("#menu").append(...present.map((page) => link(menu[page], page)));
  document.querySelector("#home").append(" ", h("span", name));
}

start();
