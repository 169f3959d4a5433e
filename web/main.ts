// The page. The URL's fragment says which view is open, and each view polls the HTTP API and draws the answer. An exported
// report is the same bundle, with its data inside it. Users' text reaches the document only through dom.ts, as text.
import { setToken } from "./api.ts";
import { savedCapture } from "./capture/capture-page.ts";
import { startForm } from "./capture/start-form.ts";
import { type Child, fill, h } from "./dom.ts";
import { ageLabel, troubleBanner } from "./freshness.ts";
import { here, href } from "./location.ts";
import { SAVED_REPORT, viewHref } from "./names.ts";
import { card, empty } from "./parts.ts";
import { startRouter } from "./router.ts";
import { themeChoice } from "./theme.ts";
import { VIEWS } from "./views.ts";

const nav = h("nav");
const messages = h("div", { class: "banner" });
const main = h("main", { class: "stack" });

function routed(signal: AbortSignal): Child {
  if (SAVED_REPORT) return savedCapture(JSON.parse(SAVED_REPORT), signal);
  const [name = "fleet", id] = here().path;
  const tabs = Object.entries(VIEWS).map(
    ([path, { tab }]) => tab && h("a", { href: viewHref(path), "aria-current": path === name && "page" }, tab),
  );
  document.title = "rackscope";
  fill(nav, tabs);
  fill(messages);
  if (Object.hasOwn(VIEWS, name)) return VIEWS[name]?.draw(signal, id);
  return empty("There is no such page.", h("a", { href: href("fleet") }, "Go to the fleet"));
}

function askForToken(refused: boolean): void {
  const token = h("input", { type: "password", required: true, pattern: " *[!-~]+ *", "aria-label": "Token" });
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    setToken(token.value.trim());
    show();
  };
  show(() =>
    card(
      refused ? "That token was refused" : "This coordinator needs a token",
      h("p", {}, "Give the operator's token, or the read-only one. This tab keeps it until it is closed."),
      h("form", { onsubmit }, token, h("button", { class: "primary" }, "Sign in")),
    ),
  );
  token.focus();
}

const header = h("header", {}, h("strong", {}, "rackscope"), nav, ageLabel, !SAVED_REPORT && startForm(messages));
fill(document.body, header, messages, troubleBanner, main, h("footer", {}, themeChoice()));
const show = startRouter(main, routed);
window.addEventListener("needs-token", (event) => {
  if (!main.querySelector("[type=password]")) askForToken(event instanceof CustomEvent && event.detail);
});
