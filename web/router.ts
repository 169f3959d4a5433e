import { type Child, fill } from "./dom.ts";
import { markPlace } from "./place.ts";

/** As many as a browser keeps steps of history. */
const MAX_PLACES = 50;

/** Its signal is aborted when it is left. */
export type View = (signal: AbortSignal) => Child;

/** Keeps `main` on the view for the URL, and takes Back to where the reader was. The result shows another view there. */
export function startRouter(main: HTMLElement, routed: View): (view?: View) => void {
  const places = new Map<string, () => void>();
  let step = "";
  let leaving = new AbortController();
  /** The place that the view is to go to, until it has loaded. */
  let arriving: (() => void) | undefined;

  const show = (view: View = routed): void => {
    leaving.abort();
    leaving = new AbortController();
    fill(main, view(leaving.signal));
  };
  const arrive = (): void => {
    if (!arriving || main.querySelector("[aria-busy]")) return;
    arriving();
    arriving = undefined;
    main.style.minHeight = "";
  };
  const placeNow = (): (() => void) => {
    const [top, restore] = [scrollY, markPlace(main)];
    return () => {
      restore();
      scrollTo({ top });
    };
  };
  const route = (stay: boolean): void => {
    const left = arriving ?? placeNow();
    places.set(step, left);
    for (const old of [...places.keys()].slice(0, -MAX_PLACES)) places.delete(old);
    step = history.state ?? String(Math.random());
    history.replaceState(step, "");
    arriving = stay ? left : places.get(step);
    // Or the page would jump to its top while the view loads.
    main.style.minHeight = stay ? `${main.offsetHeight}px` : "";
    if (!stay) scrollTo({ top: 0 });
    show();
  };

  history.scrollRestoration = "manual";
  new MutationObserver(arrive).observe(main, { subtree: true, childList: true, attributeFilter: ["aria-busy"] });
  window.addEventListener("hashchange", () => route(false));
  window.addEventListener("go", () => route(true));
  route(false);
  return show;
}
