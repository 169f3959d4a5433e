// One capture, as one agent lives it. The agent runs this through `transition()` and carries out the actions itself.
import { assign, setup } from "xstate";
import type { Reason } from "../events/samples/sample-set.ts";

export type WindowEvent =
  /** `refusal` is what the agent would answer if it had never seen this capture. */
  | { type: "arm"; refusal: Reason | null }
  /** An earlier run of the agent sampled it. */
  | { type: "restore"; confirmed: boolean }
  | { type: "open" }
  /** An earlier window needs the sampler, and this one has not started yet. */
  | { type: "yield" }
  | { type: "fail"; refusal: Reason }
  | { type: "sampled" }
  | { type: "spooled" }
  | { type: "confirm" }
  /** The spool no longer has it. */
  | { type: "lose" };

export type WindowAction = "answerArmed" | "answerRefused" | "enqueue" | "dequeue" | "deliver" | "discard";

const effect = (): void => {};
const answerArmed = { actions: "answerArmed" } as const;
const fail = { target: "refused", actions: ["keepRefusal", "dequeue", "answerRefused"] } as const;

export const windowMachine = setup({
  types: { context: {} as { refusal: Reason | null }, events: {} as WindowEvent },
  actions: {
    keepRefusal: assign({ refusal: ({ event }) => ("refusal" in event ? event.refusal : null) }),
    answerArmed: effect,
    answerRefused: effect,
    enqueue: effect,
    dequeue: effect,
    deliver: effect,
    discard: effect,
  },
}).createMachine({
  id: "window",
  context: { refusal: null },
  initial: "unknown",
  states: {
    unknown: {
      on: {
        arm: [
          { guard: ({ event }) => event.refusal === null, target: "waiting", actions: ["answerArmed", "enqueue"] },
          { target: "refused", actions: ["keepRefusal", "answerRefused"] },
        ],
        restore: [
          { guard: ({ event }) => event.confirmed, target: "finished" },
          { target: "delivering", actions: "deliver" },
        ],
      },
    },
    waiting: { on: { arm: answerArmed, open: "sampling", fail } },
    sampling: { on: { arm: answerArmed, yield: "waiting", sampled: "spooling", fail } },
    spooling: { on: { arm: answerArmed, spooled: { target: "delivering", actions: "deliver" } } },
    delivering: {
      on: {
        arm: answerArmed,
        confirm: { target: "finished", actions: "discard" },
        lose: { target: "finished", actions: "discard" },
      },
    },
    finished: { on: { arm: answerArmed } },
    refused: { on: { arm: { actions: "answerRefused" } } },
  },
});
