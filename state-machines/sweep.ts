import { assign, setup } from "xstate";
import { z } from "zod";
import { Id, Name, TimeUs } from "../base/names.ts";
import { type LogEventOf, Turn } from "../events/log/log.ts";
import type { ReportStatus } from "../events/reports/report.ts";
import { SweepCounts } from "../events/requests/sweep.ts";
import { Grid } from "../events/samples/window.ts";

export const SweepContext = z.object({
  sweepId: Id,
  name: Name,
  grid: Grid,
  concurrency: z.int(),
  startedAtUs: TimeUs,
  /** Earliest first. */
  waiting: z.array(Turn),
  running: z.int(),
  ended: SweepCounts,
});
export type SweepContext = z.infer<typeof SweepContext>;

export type SweepEvent =
  | { type: "rack.started" | "rack.skipped"; rack: string }
  | { type: "rack.reported"; status: ReportStatus }
  | { type: "sweep.cancelled" };

export function newSweep(event: LogEventOf<"sweep.started">, atUs: number): SweepContext {
  const { sweepId, name, grid, concurrency, turns } = event;
  const ended = { complete: 0, partial: 0, failed: 0, skipped: 0 };
  return { sweepId, name, grid, concurrency, startedAtUs: atUs, waiting: turns, running: 0, ended };
}

function evolve({ waiting, running, ended }: SweepContext, event: SweepEvent): Partial<SweepContext> {
  const without = (rack: string): SweepContext["waiting"] => waiting.filter((turn) => turn.rack !== rack);
  switch (event.type) {
    case "rack.started":
      return { waiting: without(event.rack), running: running + 1 };
    case "rack.skipped":
      return { waiting: without(event.rack), ended: { ...ended, skipped: ended.skipped + 1 } };
    case "rack.reported":
      return { running: running - 1, ended: { ...ended, [event.status]: ended[event.status] + 1 } };
    case "sweep.cancelled":
      return { waiting: [], ended: { ...ended, skipped: ended.skipped + waiting.length } };
  }
}

const actions = "evolve";

export const sweepMachine = setup({
  types: { context: {} as SweepContext, input: {} as SweepContext, events: {} as SweepEvent },
  actions: { evolve: assign(({ context, event }) => evolve(context, event)) },
  guards: { noRackLeft: ({ context }) => context.waiting.length === 0 && context.running === 0 },
}).createMachine({
  id: "sweep",
  context: ({ input }) => input,
  initial: "running",
  states: {
    running: {
      always: { guard: "noRackLeft", target: "done" },
      on: {
        "rack.started": { actions },
        "rack.skipped": { actions },
        "rack.reported": { actions },
        "sweep.cancelled": { target: "cancelling", actions },
      },
    },
    // Windows that are already armed run to their reports.
    cancelling: {
      always: { guard: "noRackLeft", target: "cancelled" },
      on: { "rack.reported": { actions } },
    },
    done: { type: "final" },
    cancelled: { type: "final" },
  },
});
