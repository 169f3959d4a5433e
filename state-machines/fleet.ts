// The fold of the log. It changes its maps in place, since copying a fleet for each event would cost more than all
// else; what the maps hold is immutable.

import { initialTransition, type SnapshotFrom, transition } from "xstate";
import type { Host, LogEvent, LogEventOf } from "../events/log/log.ts";
import type { Port } from "../events/samples/sample-set.ts";
import type { Window } from "../events/samples/window.ts";
import { type AdviceHistory, foldAdvice } from "./advice.ts";
import { type CaptureEvent, captureMachine, mayStillDeliver, newCapture } from "./capture.ts";
import { newSweep, type SweepEvent, sweepMachine } from "./sweep.ts";

export type Capture = SnapshotFrom<typeof captureMachine>;
export type Sweep = SnapshotFrom<typeof sweepMachine>;

const REMEMBERED_KEYS = 10_000;
const REMEMBERED_SWEEPS = 100;
const REMEMBERED_WINDOWS = 256;

export interface Fleet {
  leader: string | null;
  paused: { reason: string; atUs: number } | null;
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
  advice: Map<string, AdviceHistory>;
  /** The last sample set that was logged. */
  sampleSeq: number;
}

/** The log entry that an event is in. */
export interface Place {
  seq: number;
  atUs: number;
}

export function emptyFleet(): Fleet {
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
    sampleSeq: 0,
  };
}

export function findCapture(fleet: Fleet, captureId: string): Capture | undefined {
  return fleet.active.get(captureId) ?? fleet.awaitingLate.get(captureId);
}

export function apply(fleet: Fleet, event: LogEvent, place: Place): void {
  switch (event.type) {
    case "log.snapshotted":
      break;
    case "leader.elected":
      fleet.leader = event.coordinator;
      break;
    case "fleet.paused":
      fleet.paused = { reason: event.reason, atUs: place.atUs };
      break;
    case "fleet.resumed":
      fleet.paused = null;
      break;
    case "host.joined": {
      const { type: _, ...host } = event;
      addHost(fleet, host);
      break;
    }
    case "host.forgotten": {
      const rack = fleet.hosts.get(event.host)?.rack ?? "";
      removeHost(fleet, event.host);
      if (!fleet.racks.has(rack)) fleet.advice.delete(rack);
      break;
    }
    case "schedule.advanced":
      fleet.schedules.set(event.name, place.atUs);
      break;
    case "sweep.started":
      startSweep(fleet, event, place);
      break;
    case "sweep.skipped":
      moveSweep(fleet, event.sweepId, { type: "rack.skipped", rack: event.rack });
      break;
    case "sweep.cancelled":
      moveSweep(fleet, event.sweepId, event);
      break;
    case "capture.requested":
      fleet.active.set(event.captureId, initialTransition(captureMachine, newCapture(event, place.atUs, place.seq))[0]);
      remember(fleet, event.key, event.captureId, event.rack);
      moveSweep(fleet, event.sweepId, { type: "rack.started", rack: event.rack });
      break;
    case "capture.scheduled":
    case "capture.abandoned": {
      const roll = event.hosts.map((host) => ({ host, ports: fleet.hosts.get(host)?.ports ?? [] }));
      moveCapture(fleet, { ...event, roll });
      break;
    }
    case "capture.revised":
      moveCapture(fleet, { ...event, atUs: place.atUs, entrySeq: place.seq });
      break;
    case "capture.delivered":
      fleet.sampleSeq = event.seq;
      moveCapture(fleet, event);
      break;
    case "capture.correlated": {
      const { evidence } = event;
      const settings = fleet.active.get(event.captureId)?.context.revision?.settings;
      if (settings)
        fleet.advice.set(evidence.rack, foldAdvice(fleet.advice.get(evidence.rack), evidence, settings).history);
      moveCapture(fleet, event);
      break;
    }
    case "capture.published": {
      const context = fleet.active.get(event.captureId)?.context;
      if (context?.published === 0) moveSweep(fleet, context.sweepId, { type: "rack.reported", status: event.status });
      moveCapture(fleet, event);
      break;
    }
    default:
      moveCapture(fleet, event);
  }
}

/** Whether two hosts differ in nothing but their names. */
export function isAlike(a: Omit<Host, "host">, b: Omit<Host, "host">): boolean {
  const samePort = (port: Port, other: Port | undefined): boolean =>
    port.interface === other?.interface &&
    port.switch === other.switch &&
    port.linkBitsPerSecond === other.linkBitsPerSecond;
  return (
    a.rack === b.rack &&
    a.nodeName === b.nodeName &&
    a.ports.length === b.ports.length &&
    a.ports.every((port, index) => samePort(port, b.ports[index]))
  );
}

export function addHost(fleet: Fleet, host: Host): void {
  removeHost(fleet, host.host);
  fleet.hosts.set(host.host, host);
  fleet.racks.set(host.rack, (fleet.racks.get(host.rack) ?? new Set<string>()).add(host.host));
}

function removeHost(fleet: Fleet, name: string): void {
  const rack = fleet.hosts.get(name)?.rack;
  if (rack === undefined) return;
  fleet.hosts.delete(name);
  const members = fleet.racks.get(rack);
  members?.delete(name);
  if (members?.size === 0) fleet.racks.delete(rack);
}

function moveCapture(fleet: Fleet, event: CaptureEvent): void {
  const { captureId } = event;
  const before = findCapture(fleet, captureId);
  if (!before) return;
  const [after] = transition(captureMachine, before, event);
  if (before.value === "sampling" && after.value === "collected") rememberWindow(fleet, after);
  const home = after.status === "done" ? null : after.value === "reported" ? fleet.awaitingLate : fleet.active;
  for (const map of [fleet.active, fleet.awaitingLate]) {
    if (map === home) map.set(captureId, after);
    else map.delete(captureId);
  }
}

function rememberWindow({ recentWindows }: Fleet, { context }: Capture): void {
  const { rack, window, samples, outstanding } = context;
  if (window && (samples.length > 0 || outstanding.some(mayStillDeliver))) recentWindows.push({ rack, window });
  if (recentWindows.length > REMEMBERED_WINDOWS) recentWindows.shift();
}

function startSweep(fleet: Fleet, event: LogEventOf<"sweep.started">, place: Place): void {
  fleet.sweeps.set(event.sweepId, initialTransition(sweepMachine, newSweep(event, place.atUs))[0]);
  remember(fleet, event.key, event.sweepId, null);
  for (const [sweepId, sweep] of fleet.sweeps) {
    if (fleet.sweeps.size > REMEMBERED_SWEEPS && sweep.status === "done") fleet.sweeps.delete(sweepId);
  }
}

function moveSweep(fleet: Fleet, sweepId: string | null | undefined, event: SweepEvent): void {
  const sweep = sweepId ? fleet.sweeps.get(sweepId) : undefined;
  if (sweep) fleet.sweeps.set(sweep.context.sweepId, transition(sweepMachine, sweep, event)[0]);
}

function remember(fleet: Fleet, key: string | undefined, id: string, rack: string | null): void {
  if (key === undefined) return;
  fleet.keys.set(key, { id, rack });
  const [oldest] = fleet.keys.keys();
  if (oldest !== undefined && fleet.keys.size > REMEMBERED_KEYS) fleet.keys.delete(oldest);
}
