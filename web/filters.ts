// The toolbar's boxes that narrow a list to a rack or a workload.
import type { FleetStatus } from "../events/requests/api.ts";
import { get } from "./api.ts";
import { fill, h } from "./dom.ts";
import { go, here, type Params } from "./location.ts";

/** A box for a parameter of the URL. `alongside` is what else the URL gets when it changes. */
export function filterBox(label: string, key: string, alongside: Params = {}): HTMLElement {
  const value = here().params.get(key) ?? "";
  const list = key === "rack" ? RACKS : undefined;
  const box = h("input", { type: "search", "aria-label": label, placeholder: "all", size: 12, value, list });
  const apply = (): void => {
    if (box.value.trim() !== (here().params.get(key) ?? "")) go({ ...alongside, [key]: box.value.trim() || undefined });
  };
  box.addEventListener("keydown", (event) => event.key === "Enter" && apply());
  // What is not typed is a suggestion that was picked, or the box's own button to clear it.
  box.addEventListener("input", (event) => {
    if (!(event instanceof InputEvent) || ["", "insertReplacementText"].includes(event.inputType)) apply();
  });
  if (list) box.addEventListener("focus", loadRacks);
  return h("label", {}, label, " ", box);
}

/** The id of the suggestions for every box that takes a rack. */
export const RACKS = "racks";
export const rackSuggestions = h("datalist", { id: RACKS });

/** On a failure only suggestions are lost, and the view says what is wrong. */
export async function loadRacks(): Promise<string[]> {
  const status = await get<FleetStatus>("status").catch(() => undefined);
  const names = status?.racks.map(({ rack }) => rack) ?? [];
  fill(
    rackSuggestions,
    names.map((value) => h("option", { value })),
  );
  return names;
}
