// The page. The URL's fragment says which view is open, and each view polls the HTTP API and draws the answer. An exported
// report is the same bundle, with its data inside it. Users' text reaches the document only through dom.ts, as text.
import { setToken } from "./api.ts";
import { capturePage } from "./capture/capture-page.ts";
import { reportView } from "./capture/report-view.ts";
import { startForm } from "./capture/start-form.ts";
import { type Child, fill, h } from "./dom.ts";
import { capturesPage } from "./fleet/captures-page.ts";
import { fleetPage } from "./fleet/fleet-page.ts";
import { linksPage } from "./links/links-page.ts";
import { here, href } from "./location.ts";
import { card, empty } from "./parts.ts";
import { themeChoice } from "./theme.ts";

const TABS = { fleet: "Fleet", captures: "Captures", links: "Links" };

/** An exported file holds its report, and has no coordinator to ask. */
const saved = document.getElementById("report")?.textContent;
const nav = h("nav");
const messages = h("div");
const main = h("main", { class: "stack" });
let leaving = new AbortController();

function viewOf([tab = "fleet", id]: string[], signal: AbortSignal): Child {
  if (saved) return reportView(JSON.parse(saved), signal);
  if (tab === "fleet") return fleetPage(signal);
  if (tab === "captures") return id ? capturePage(id, signal) : capturesPage(signal);
  if (tab === "links") return linksPage(signal);
  return empty("There is no such page.", h("a", { href: href("fleet") }, "Go to the fleet"));
}

function show(view: (signal: AbortSignal) => Child): void {
  leaving.abort();
  leaving = new AbortController();
  const focused = main.contains(document.activeElement) && document.activeElement?.getAttribute("aria-label");
  fill(messages);
  fill(main, view(leaving.signal));
  // A drop-down that changed the URL has been made anew, and keeps the keyboard.
  [...main.querySelectorAll("select")].find((select) => select.getAttribute("aria-label") === focused)?.focus();
}

function route(): void {
  const { path } = here();
  const current = (tab: string): string | undefined => (tab === (path[0] ?? "fleet") ? "page" : undefined);
  document.title = "rackscope";
  if (!saved)
    fill(
      nav,
      Object.entries(TABS).map(([tab, name]) => h("a", { href: href(tab), "aria-current": current(tab) }, name)),
    );
  show((signal) => viewOf(path, signal));
}

function tokenForm(refused: boolean): Child {
  const token = h("input", { type: "password", required: true, pattern: " *[!-~]+ *", "aria-label": "Token" });
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    setToken(token.value.trim());
    route();
  };
  const words = h(
    "p",
    {},
    "Give the contents of its ",
    h("code", {}, "--token-file"),
    ". This tab keeps it until it is closed.",
  );
  return card(
    refused ? "That token was refused" : "This coordinator needs a token",
    words,
    h("form", { onsubmit }, token, h("button", { class: "primary" }, "Sign in")),
  );
}

const header = h(
  "header",
  {},
  h("strong", {}, "rackscope"),
  nav,
  saved ? h("span", { class: "push" }) : startForm(messages),
  themeChoice(),
);
fill(document.body, header, messages, main);
window.addEventListener("hashchange", route);
window.addEventListener("needs-token", (event) => {
  if (!main.querySelector("[type=password]")) show(() => tokenForm(event instanceof CustomEvent && event.detail));
});
route();
