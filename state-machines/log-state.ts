// The fold of the log. It changes its maps in place, since copying a fleet for each event would cost more than all
// else; what the maps hold is immutable.

import type { SnapshotFrom } from "xstate";
import type { Host, LogEvent, LogEventOf } from "../events/log/log.ts";
import type { Port } from "../events/samples/sample-set.ts";
import { endUs, type Window } from "../events/samples/window.ts";
import { type AdviceState, asOf, foldAdvice } from "./advice.ts";
import { type CaptureEvent, captureMachine, mayStillDeliver, newCapture } from "./capture.ts";
import { captureEpisode, type Episodes, isAhead, noEpisodes, passEpisodes, raiseEpisode } from "./episodes.ts";
import { begin, step } from "./step.ts";
import { newSweep, type SweepEvent, sweepMachine } from "./sweep.ts";

export type Capture = SnapshotFrom<typeof captureMachine>;
export type Sweep = SnapshotFrom<typeof sweepMachine>;

const REMEMBERED_KEYS = 10_000;
const REMEMBERED_SWEEPS = 100;
const REMEMBERED_WINDOWS = 256;

export interface LogState {
  leader: string | null;
  paused: { reason: string; atUs: number; by?: string } | null;
  hosts: Map<string, Host>;
  /** The names in `hosts`, by rack. */
  racks: Map<string, Set<string>>;
  /** Captures with work left, in the order of their requests. */
  active: Map<string, Capture>;
  /** Reported captures that a late sample set may still revise, longest waiting first. */
  awaitingLate: Map<string, Capture>;
  /** The last windows to be sampled. They still hold their racks, in case the leader's clock is behind or steps back. */
  recentWindows: { rack: string; window: Window }[];
  sweeps: Map<string, Sweep>;
  /** For each schedule, the time up to which it owes no run. */
  schedules: Map<string, number>;
  /** What each request key gave. */
  keys: Map<string, { id: string; rack: string | null }>;
  /** By rack. */
  advice: Map<string, AdviceState>;
  episodes: Episodes;
  /** The last sample set that was logged. */
  sampleSeq: number;
}

/** The log entry that an event is in. */
export interface Place {
  seq: number;
  atUs: number;
}

export function emptyLogState(): LogState {
  return {
    leader: null,
    paused: null,
    hosts: new Map(),
    racks: new Map(),
    active: new Map(),
    awaitingLate: new Map(),
    recentWindows: [],
    sweeps: new Map(),
    schedules: new Map(),
    keys: new Map(),
    advice: new Map(),
    episodes: noEpisodes(),
    sampleSeq: 0,
  };
}

export function findCapture(state: LogState, captureId: string): Capture | undefined {
  return state.active.get(captureId) ?? state.awaitingLate.get(captureId);
}

export function apply(state: LogState, event: LogEvent, place: Place): void {
  switch (event.type) {
    case "log.snapshotted":
      break;
    case "leader.elected":
      state.leader = event.coordinator;
      break;
    case "fleet.paused":
      state.paused = { reason: event.reason, atUs: place.atUs, ...(event.by && { by: event.by }) };
      break;
    case "fleet.resumed":
      state.paused = null;
      break;
    case "host.joined": {
      const { type: _, ...host } = event;
      addHost(state, host);
      break;
    }
    case "host.forgotten": {
      const rack = state.hosts.get(event.host)?.rack ?? "";
      removeHost(state, event.host);
      if (!state.racks.has(rack)) state.advice.delete(rack);
      break;
    }
    case "schedule.advanced":
      state.schedules.set(event.name, place.atUs);
      break;
    case "sweep.started":
      startSweep(state, event, place);
      break;
    case "sweep.skipped":
      moveSweep(state, event.sweepId, { type: "rack.skipped", rack: event.rack });
      break;
    case "sweep.cancelled":
      moveSweep(state, event.sweepId, event);
      break;
    case "trigger.raised":
      raiseEpisode(state.episodes, event, place.atUs);
      break;
    case "trigger.passed":
      passEpisodes(state.episodes, event);
      break;
    case "capture.requested":
      if (event.trigger) captureEpisode(state.episodes, event.rack, event.trigger.atUs, place.atUs);
      state.active.set(event.captureId, begin(captureMachine, newCapture(event, place.atUs, place.seq)));
      remember(state, event.key, event.captureId, event.rack);
      moveSweep(state, event.sweepId, { type: "rack.started", rack: event.rack });
      break;
    case "capture.scheduled":
    case "capture.abandoned": {
      const roll = event.hosts.map((host) => ({ host, ports: state.hosts.get(host)?.ports ?? [] }));
      moveCapture(state, { ...event, roll }, place);
      break;
    }
    case "capture.revised":
      moveCapture(state, { ...event, atUs: place.atUs, entrySeq: place.seq }, place);
      break;
    case "capture.delivered":
      state.sampleSeq = event.seq;
      moveCapture(state, event, place);
      break;
    case "capture.correlated": {
      const { evidence } = event;
      const settings = state.active.get(event.captureId)?.context.revision?.settings;
      if (settings)
        state.advice.set(
          evidence.rack,
          foldAdvice(asOf(state.advice.get(evidence.rack), place.atUs), evidence, settings).state,
        );
      moveCapture(state, event, place);
      break;
    }
    case "capture.published": {
      const context = state.active.get(event.captureId)?.context;
      if (context?.published === 0) moveSweep(state, context.sweepId, { type: "rack.reported", status: event.status });
      moveCapture(state, event, place);
      break;
    }
    default:
      moveCapture(state, event, place);
  }
}

/** Whether two hosts differ in nothing but their names. */
export function isAlike(a: Omit<Host, "host">, b: Omit<Host, "host">): boolean {
  const samePort = (port: Port, other: Port | undefined): boolean =>
    port.interface === other?.interface &&
    port.switch === other.switch &&
    port.switchPort === other.switchPort &&
    port.linkBitsPerSecond === other.linkBitsPerSecond;
  return (
    a.rack === b.rack &&
    a.nodeName === b.nodeName &&
    a.ports.length === b.ports.length &&
    a.ports.every((port, index) => samePort(port, b.ports[index]))
  );
}

export function addHost(state: LogState, host: Host): void {
  removeHost(state, host.host);
  state.hosts.set(host.host, host);
  state.racks.set(host.rack, (state.racks.get(host.rack) ?? new Set<string>()).add(host.host));
}

function removeHost(state: LogState, name: string): void {
  const rack = state.hosts.get(name)?.rack;
  if (rack === undefined) return;
  state.hosts.delete(name);
  const members = state.racks.get(rack);
  members?.delete(name);
  if (members?.size === 0) state.racks.delete(rack);
}

function moveCapture(state: LogState, event: CaptureEvent, { atUs }: Place): void {
  const { captureId } = event;
  const before = findCapture(state, captureId);
  if (!before) return;
  const { after } = step(captureMachine, before, event);
  if (before.value === "sampling" && after.value === "collected") rememberWindow(state, after, atUs);
  // Hosts that have armed it sample it all the same, and would refuse another.
  if (event.type === "capture.postponed" && event.calledOff) rememberWindow(state, before, atUs);
  const home = after.status === "done" ? null : after.value === "reported" ? state.awaitingLate : state.active;
  for (const map of [state.active, state.awaitingLate]) {
    if (map === home) map.set(captureId, after);
    else map.delete(captureId);
  }
}

function rememberWindow({ recentWindows }: LogState, { context }: Capture, nowUs: number): void {
  const { rack, window, past, samples, outstanding } = context;
  if (window && !past && (samples.length > 0 || outstanding.some(mayStillDeliver)))
    recentWindows.push({ rack, window });
  if (recentWindows.length <= REMEMBERED_WINDOWS) return;
  // One that was called off may still be open after a sweep has filled the list.
  const over = recentWindows.findIndex((one) => endUs(one.window) <= nowUs || isAhead(one.window.startUs, nowUs));
  recentWindows.splice(Math.max(over, 0), 1);
}

function startSweep(state: LogState, event: LogEventOf<"sweep.started">, place: Place): void {
  state.sweeps.set(event.sweepId, begin(sweepMachine, newSweep(event, place.atUs)));
  remember(state, event.key, event.sweepId, null);
  for (const [sweepId, sweep] of state.sweeps) {
    if (state.sweeps.size > REMEMBERED_SWEEPS && sweep.status === "done") state.sweeps.delete(sweepId);
  }
}

function moveSweep(state: LogState, sweepId: string | null | undefined, event: SweepEvent): void {
  const sweep = sweepId ? state.sweeps.get(sweepId) : undefined;
  if (sweep) state.sweeps.set(sweep.context.sweepId, step(sweepMachine, sweep, event).after);
}

function remember(state: LogState, key: string | undefined, id: string, rack: string | null): void {
  if (key === undefined) return;
  state.keys.set(key, { id, rack });
  const [oldest] = state.keys.keys();
  if (oldest !== undefined && state.keys.size > REMEMBERED_KEYS) state.keys.delete(oldest);
}
