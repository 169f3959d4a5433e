import { assign, setup } from "xstate";
import { z } from "zod";
import { Id, Name, TimeUs } from "../base/names.ts";
import { type LogEventOf, SampleRef } from "../events/log/log.ts";
import { AbsentHost, AnalysisSettings } from "../events/reports/correlation.ts";
import { PublishedAdvice } from "../events/reports/report-event.ts";
import { Port, Reason } from "../events/samples/sample-set.ts";
import { Grid, Window } from "../events/samples/window.ts";

/** A host that has not delivered. With no ports it has never had an agent, so nobody waits for it. */
const Outstanding = z.object({ host: Name, ports: z.array(Port), armed: z.boolean(), refusal: Reason.nullable() });
export type Outstanding = z.infer<typeof Outstanding>;

export const CaptureContext = z.object({
  captureId: Id,
  rack: Name,
  grid: Grid,
  askedStartUs: TimeUs.nullable(),
  sweepId: Id.nullable(),
  requestedAtUs: TimeUs,
  /** Where its events start in the log. */
  firstSeq: z.int(),
  window: Window.nullable(),
  deadlineUs: TimeUs.nullable(),
  outstanding: z.array(Outstanding),
  /** Only ever appended to, so a revision covers a prefix of it. */
  samples: z.array(SampleRef),
  revision: z
    .object({
      number: z.int(),
      atUs: TimeUs,
      seq: z.int(),
      sampleCount: z.int(),
      absent: z.array(AbsentHost),
      settings: AnalysisSettings,
      /** Held from correlating until publishing. */
      pinned: z.object({ sha256: z.string(), advice: PublishedAdvice }).nullable(),
    })
    .nullable(),
  /** The newest revision that is known to be in the report stream, or 0. */
  published: z.int(),
});
export type CaptureContext = z.infer<typeof CaptureContext>;

type Roll = { roll: Pick<Outstanding, "host" | "ports">[] };

export type CaptureEvent =
  | (LogEventOf<"capture.scheduled" | "capture.abandoned"> & Roll)
  | (LogEventOf<"capture.revised"> & { atUs: number; entrySeq: number })
  | LogEventOf<`capture.${"postponed" | "armed" | "refused" | "delivered" | "deadline"}`>
  | LogEventOf<`capture.${"correlated" | "published" | "closed"}`>;

export function newCapture(event: LogEventOf<"capture.requested">, atUs: number, seq: number): CaptureContext {
  return {
    captureId: event.captureId,
    rack: event.rack,
    grid: event.grid,
    askedStartUs: event.startUs ?? null,
    sweepId: event.sweepId ?? null,
    requestedAtUs: atUs,
    firstSeq: seq,
    window: null,
    deadlineUs: null,
    outstanding: [],
    samples: [],
    revision: null,
    published: 0,
  };
}

export function mayStillDeliver(host: Outstanding): boolean {
  return host.ports.length > 0 && host.refusal === null;
}

function absence({ host, ports, armed, refusal }: Outstanding): AbsentHost {
  if (refusal) return { host, ports, status: "refused", ...refusal };
  const [reasonCode, reason] =
    ports.length === 0
      ? ["no-agent", "It is expected in this rack, but no agent has joined from it."]
      : armed
        ? ["no-delivery", "Its agent armed the window, but no samples came: it stopped or was cut off."]
        : ["no-answer", "Its agent did not answer: it is stopped or cut off."];
  return { host, ports, status: "missing", reasonCode, reason };
}

/** What an event changes in the context, in whichever state accepts it. */
function evolve(context: CaptureContext, event: CaptureEvent): Partial<CaptureContext> {
  const { outstanding, samples, revision } = context;
  const mark = (host: string, change: Partial<Outstanding>): Partial<CaptureContext> => ({
    outstanding: outstanding.map((entry) => (entry.host === host ? { ...entry, ...change } : entry)),
  });
  const call = ({ roll }: Roll, refusal: Reason | null): Outstanding[] =>
    roll.map(({ host, ports }) => ({ host, ports, armed: false, refusal }));
  switch (event.type) {
    case "capture.scheduled":
      return { window: event.window, deadlineUs: event.deadlineUs, outstanding: call(event, null) };
    case "capture.postponed":
      return { window: null, deadlineUs: null, outstanding: [] };
    case "capture.abandoned":
      return { window: event.window, outstanding: call(event, Reason.parse(event)) };
    case "capture.armed":
      return mark(event.host, { armed: true });
    case "capture.refused":
      return mark(event.host, { refusal: Reason.parse(event) });
    case "capture.delivered":
      return {
        outstanding: outstanding.filter(({ host }) => host !== event.host),
        samples: [...samples, { host: event.host, seq: event.seq }],
      };
    case "capture.revised": {
      const { revision: number, atUs, entrySeq: seq, settings } = event;
      const absent = outstanding.map(absence);
      return { revision: { number, atUs, seq, sampleCount: event.samples.length, absent, settings, pinned: null } };
    }
    case "capture.correlated":
      return { revision: revision && { ...revision, pinned: { sha256: event.sha256, advice: event.advice } } };
    case "capture.published":
      return { published: event.revision, revision: revision && { ...revision, pinned: null } };
    default:
      return {};
  }
}

const actions = "evolve";

export const captureMachine = setup({
  types: { context: {} as CaptureContext, input: {} as CaptureContext, events: {} as CaptureEvent },
  actions: { evolve: assign(({ context, event }) => evolve(context, event)) },
  guards: {
    nobodyToWaitFor: ({ context }) => !context.outstanding.some(mayStillDeliver),
    samplesCameSince: ({ context }) => context.samples.length > (context.revision?.sampleCount ?? 0),
  },
}).createMachine({
  id: "capture",
  context: ({ input }) => input,
  initial: "queued",
  states: {
    queued: {
      on: {
        "capture.scheduled": { target: "sampling", actions },
        "capture.abandoned": { target: "collected", actions },
      },
    },
    sampling: {
      always: { guard: "nobodyToWaitFor", target: "collected" },
      on: {
        "capture.postponed": { target: "queued", actions },
        "capture.armed": { actions },
        "capture.refused": { actions },
        "capture.delivered": { actions },
        "capture.deadline": "collected",
      },
    },
    collected: {
      on: { "capture.delivered": { actions }, "capture.revised": { target: "correlating", actions } },
    },
    correlating: {
      on: { "capture.delivered": { actions }, "capture.correlated": { target: "publishing", actions } },
    },
    publishing: {
      on: {
        "capture.delivered": { actions },
        "capture.published": { target: "reported", actions },
        // The content could not be made again, as after an upgrade, so it takes a new number.
        "capture.revised": { target: "correlating", actions },
      },
    },
    reported: {
      always: [
        { guard: "samplesCameSince", target: "collected" },
        { guard: "nobodyToWaitFor", target: "closed" },
      ],
      on: { "capture.delivered": { actions }, "capture.closed": "closed" },
    },
    closed: { type: "final" },
  },
});
