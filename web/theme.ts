import { choice } from "./dom.ts";

const KEY = "rackscope-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
let chosen = stored();

/** Okabe and Ito's colours, which stay apart under each common kind of colour blindness. */
export const CATEGORY_COLOURS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e6b800", "#56b4e9"];
export const REST_COLOUR = "#8a8f98";

export function isDark(): boolean {
  return chosen === "auto" ? system.matches : chosen === "dark";
}

export function cssColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** Canvases listen for `theme`, since they cannot follow the style sheet by themselves. */
export function themeChoice(): HTMLElement {
  const apply = (): void => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    window.dispatchEvent(new Event("theme"));
  };
  system.addEventListener("change", apply);
  apply();
  return choice("Theme", { auto: "Auto", light: "Light", dark: "Dark" }, chosen, (value) => {
    chosen = value;
    apply();
    try {
      localStorage.setItem(KEY, value);
    } catch {}
  });
}

/** A saved file may have no storage. */
function stored(): string {
  try {
    return localStorage.getItem(KEY) ?? "auto";
  } catch {
    return "auto";
  }
}
