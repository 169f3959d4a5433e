import type { FleetStatus } from "../../events/requests/api.ts";
import { get, post } from "../api.ts";
import { choice, fill, h } from "../dom.ts";
import { href } from "../location.ts";
import { failure } from "../parts.ts";

const INTERVALS = { "100": "100 µs for 0.2 s", "1000": "1 ms for 2 s", "10000": "10 ms for 20 s" };

/** Starts a capture and goes to it. A refusal shows in `messages`. */
export function startForm(messages: HTMLElement): HTMLElement {
  const racks = h("datalist", { id: "racks" });
  const rack = h("input", { list: "racks", required: true, placeholder: "Rack", "aria-label": "Rack", size: 14 });
  const button = h("button", { class: "primary" }, "Capture");
  let intervalUs = 1000;
  const loadRacks = async (): Promise<void> => {
    const names = (await get<FleetStatus>("status")).racks.map((known) => known.rack);
    fill(
      racks,
      names.map((value) => h("option", { value })),
    );
    if (names.length === 1) rack.value ||= names[0] ?? "";
  };
  const onsubmit = async (event: Event): Promise<void> => {
    event.preventDefault();
    button.disabled = true;
    try {
      const { captureId } = await post<{ captureId: string }>("captures", { rack: rack.value.trim(), intervalUs });
      location.hash = href(`captures/${captureId}`);
    } catch (error) {
      fill(messages, failure(error));
    }
    button.disabled = false;
  };
  // Only suggestions are lost, and the view says what is wrong.
  const suggest = (): void => void loadRacks().catch(() => {});
  rack.addEventListener("focus", suggest);
  suggest();
  const interval = choice("Buckets", INTERVALS, "1000", (value) => {
    intervalUs = Number(value);
  });
  return h("form", { class: "push", onsubmit }, rack, racks, interval, button);
}
