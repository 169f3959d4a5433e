import type { FleetStatus } from "../../events/requests/api.ts";
import type { SweepProgress } from "../../events/requests/sweep.ts";
import { racksCaptured, sweepInWords } from "../../formats/sweep-words.ts";
import { get } from "../api.ts";
import { type Child, h } from "../dom.ts";
import { badge, type Column, card, table, utc } from "../parts.ts";
import { live } from "../poll.ts";

const FINISHED_SHOWN = 2;

const COLUMNS: Column<SweepProgress>[] = [
  { title: "Sweep", cell: ({ name, sweepId }) => h("span", { title: sweepId }, name) },
  { title: "Start", cell: ({ start }) => utc(start) },
  { title: "Status", cell: ({ status }) => badge(status) },
  {
    title: "Progress",
    cell: (sweep) => [h("progress", { max: sweep.racks, value: racksCaptured(sweep) }), " ", sweepInWords(sweep)],
  },
  { title: "Partial", numeric: true, cell: ({ partial }) => partial },
  { title: "Failed", numeric: true, cell: ({ failed }) => failed },
];

/** The running sweeps and the last few, and a pause if there is one. */
export function sweepsRegion(signal: AbortSignal): HTMLElement {
  const load = (): Promise<[FleetStatus, SweepProgress[]]> =>
    Promise.all([get<FleetStatus>("status", {}, signal), get<SweepProgress[]>("sweeps", {}, signal)]);
  const draw = ([{ paused }, sweeps]: Awaited<ReturnType<typeof load>>): Child => {
    const shown = sweeps
      .toReversed()
      .filter(({ waiting, running }, index) => waiting + running > 0 || index < FINISHED_SHOWN);
    const words = paused && `Sampling has been paused since ${utc(paused.since)}. ${paused.reason} `;
    return [
      words &&
        h(
          "p",
          { class: "notice", "data-tone": "warning" },
          words,
          h("code", {}, "rackscope resume"),
          " allows it again.",
        ),
      shown.length > 0 && card("Sweeps", table("Sweeps", COLUMNS, shown)),
    ];
  };
  return live(signal, 1500, load, draw);
}
