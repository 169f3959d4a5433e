import { assign, setup } from "xstate";
import { z } from "zod";
import { Id, Name, TimeUs } from "../base/names.ts";
import { formatTime } from "../base/units.ts";
import { FarEnd, FirstSign } from "../events/log/episode.ts";
import { type LogEventOf, SampleRef } from "../events/log/log.ts";
import type { Cause } from "../events/reports/cause.ts";
import { AbsentHost, AnalysisSettings } from "../events/reports/correlation.ts";
import { PublishedAdvice } from "../events/reports/report-event.ts";
import { PortCounts } from "../events/reports/switch-counts.ts";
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
  by: z.string().optional(),
  trigger: FirstSign.nullable().default(null),
  requestedAtUs: TimeUs,
  /** Where its events start in the log. */
  firstSeq: z.int(),
  window: Window.nullable(),
  past: z.boolean().default(false),
  deadlineUs: TimeUs.nullable(),
  outstanding: z.array(Outstanding),
  /** Only ever appended to, so a revision covers a prefix of it. */
  samples: z.array(SampleRef),
  /** Every sender that was asked for its side, and what they sent. No report waits for them. */
  farEnds: z.array(FarEnd.extend({ answered: z.boolean() })).default([]),
  farSamples: z.array(SampleRef).default([]),
  switchCounts: z.array(PortCounts).optional(),
  revision: z
    .object({
      number: z.int(),
      atUs: TimeUs,
      seq: z.int(),
      sampleCount: z.int(),
      farSampleCount: z.int().default(0),
      absent: z.array(AbsentHost),
      settings: AnalysisSettings,
      switchesDue: z.array(Name).optional(),
      /** It was logged after `switchCounts`, and so holds them. */
      isCounted: z.literal(true).optional(),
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
  | LogEventOf<`capture.${"postponed" | "armed" | "refused" | "delivered" | "deadline" | "counted"}`>
  | LogEventOf<`capture.${"correlated" | "published" | "closed"}`>;

export function newCapture(event: LogEventOf<"capture.requested">, atUs: number, seq: number): CaptureContext {
  return {
    captureId: event.captureId,
    rack: event.rack,
    grid: event.grid,
    askedStartUs: event.startUs ?? null,
    sweepId: event.sweepId ?? null,
    trigger: event.trigger ?? null,
    ...(event.by && { by: event.by }),
    requestedAtUs: atUs,
    firstSeq: seq,
    window: null,
    past: false,
    deadlineUs: null,
    outstanding: [],
    samples: [],
    farEnds: [],
    farSamples: [],
    revision: null,
    published: 0,
  };
}

export function mayStillDeliver(host: Outstanding): boolean {
  return host.ports.length > 0 && host.refusal === null;
}

export function owingFarEnds({ farEnds }: CaptureContext): FarEnd[] {
  return farEnds.filter(({ answered }) => !answered);
}

/** Counts are of use before the first revision, or after one that says that they are due. */
export function wantsSwitchCounts({ switchCounts, revision }: CaptureContext): boolean {
  return !switchCounts && (revision === null || revision.switchesDue !== undefined);
}

export function causeOf({ trigger, sweepId, past, by }: CaptureContext): Cause {
  if (trigger) return { kind: "trigger", trigger: trigger.kind, host: trigger.host, at: formatTime(trigger.atUs) };
  return sweepId === null ? { kind: "request", ...(by && { by }), ...(past && { past }) } : { kind: "sweep", sweepId };
}

function absence({ host, ports, armed, refusal }: Outstanding): AbsentHost {
  if (refusal)
    return { host, ports, status: refusal.reasonCode === "not-recorded" ? "missing" : "refused", ...refusal };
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
  const { outstanding, samples, farEnds, farSamples, revision } = context;
  const mark = (host: string, change: Partial<Outstanding>): Partial<CaptureContext> => ({
    outstanding: outstanding.map((entry) => (entry.host === host ? { ...entry, ...change } : entry)),
  });
  const call = ({ roll }: Roll, refusal: Reason | null): Outstanding[] =>
    roll.map(({ host, ports }) => ({ host, ports, armed: false, refusal }));
  const asked = (more: FarEnd[] = []): typeof farEnds => [
    ...farEnds,
    ...more.map((end) => ({ ...end, answered: false })),
  ];
  const answered = (host: string): typeof farEnds =>
    farEnds.map((end) => (end.host === host ? { ...end, answered: true } : end));
  switch (event.type) {
    case "capture.scheduled": {
      const { window, deadlineUs, past = false } = event;
      return { window, past, deadlineUs, outstanding: call(event, null), farEnds: asked(event.farEnds) };
    }
    case "capture.postponed":
      return { window: null, deadlineUs: null, outstanding: [], farEnds: [], farSamples: [], switchCounts: undefined };
    case "capture.abandoned":
      return { window: event.window, outstanding: call(event, Reason.parse(event)) };
    case "capture.armed":
      return mark(event.host, { armed: true });
    case "capture.refused":
      return event.farEnd ? { farEnds: answered(event.host) } : mark(event.host, { refusal: Reason.parse(event) });
    case "capture.delivered":
      if (event.farEnd) {
        return { farEnds: answered(event.host), farSamples: [...farSamples, { host: event.host, seq: event.seq }] };
      }
      return {
        outstanding: outstanding.filter(({ host }) => host !== event.host),
        samples: [...samples, { host: event.host, seq: event.seq }],
      };
    case "capture.counted":
      return { switchCounts: event.ports };
    case "capture.revised": {
      const { revision: number, atUs, entrySeq: seq, settings, switchesDue } = event;
      const switches = context.switchCounts ? { isCounted: true as const } : switchesDue && { switchesDue };
      const absent = outstanding.map(absence);
      const counts = { sampleCount: event.samples.length, farSampleCount: farSamples.length };
      return { revision: { number, atUs, seq, ...counts, absent, settings, ...switches, pinned: null } };
    }
    case "capture.correlated":
      return {
        revision: revision && { ...revision, pinned: { sha256: event.sha256, advice: event.advice } },
        farEnds: asked(event.farEnds),
      };
    case "capture.published":
      return { published: event.revision, revision: revision && { ...revision, pinned: null } };
    default:
      return {};
  }
}

const actions = "evolve";
/** What may come at any time after the deadline. */
const lateAnswers = {
  "capture.delivered": { actions },
  "capture.refused": { guard: "isFarEnd", actions },
  "capture.counted": { actions },
} as const;

export const captureMachine = setup({
  types: { context: {} as CaptureContext, input: {} as CaptureContext, events: {} as CaptureEvent },
  actions: { evolve: assign(({ context, event }) => evolve(context, event)) },
  guards: {
    nobodyToWaitFor: ({ context }) => !context.outstanding.some(mayStillDeliver),
    allHaveAnswered: ({ context }) =>
      !context.outstanding.some(mayStillDeliver) && owingFarEnds(context).length === 0 && !wantsSwitchCounts(context),
    countsCameSince: ({ context: { switchCounts, revision } }) => switchCounts !== undefined && !revision?.isCounted,
    samplesCameSince: ({ context: { samples, farSamples, revision } }) =>
      samples.length > (revision?.sampleCount ?? 0) || farSamples.length > (revision?.farSampleCount ?? 0),
    isFarEnd: ({ event }) => "farEnd" in event && event.farEnd === true,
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
        "capture.counted": { actions },
        "capture.deadline": "collected",
      },
    },
    collected: {
      on: { ...lateAnswers, "capture.revised": { target: "correlating", actions } },
    },
    correlating: {
      on: { ...lateAnswers, "capture.correlated": { target: "publishing", actions } },
    },
    publishing: {
      on: {
        ...lateAnswers,
        "capture.published": { target: "reported", actions },
        // The content could not be made again, as after an upgrade, so it takes a new number.
        "capture.revised": { target: "correlating", actions },
      },
    },
    reported: {
      always: [
        { guard: "samplesCameSince", target: "collected" },
        { guard: "countsCameSince", target: "collected" },
        { guard: "allHaveAnswered", target: "closed" },
      ],
      on: { ...lateAnswers, "capture.closed": "closed" },
    },
    closed: { type: "final" },
  },
});
