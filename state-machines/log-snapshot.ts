// The fleet's state as it is stored. The log before a snapshot expires, so every later release must read this too.

import { z } from "zod";
import { Id, Name, Text, TimeUs } from "../base/names.ts";
import { Host } from "../events/log/log.ts";
import { Window } from "../events/samples/window.ts";
import { versionedReader } from "../events/versions.ts";
import { AdviceState } from "./advice.ts";
import { CaptureContext, captureMachine } from "./capture.ts";
import { StoredEpisodes } from "./episodes.ts";
import { addHost, type Capture, emptyLogState, isAlike, type LogState } from "./log-state.ts";
import { SweepContext, sweepMachine } from "./sweep.ts";

/** Neighbours that differ only in name. A large fleet's roster is most of its state, and this makes it a tenth. */
const HostGroup = Host.omit({ host: true }).extend({ hosts: z.array(Name) });
type HostGroup = z.infer<typeof HostGroup>;

const StoredCapture = z.object({ value: z.string(), context: CaptureContext });

export const LogSnapshot = z.object({
  /** 2 while it holds work that a reader of format 1 would drop: a waiting episode, or a sender's side. */
  format: z.literal([1, 2]),
  leader: Name.nullable(),
  paused: z.object({ reason: Text, atUs: TimeUs, by: Text.optional() }).nullable(),
  roster: z.array(HostGroup),
  active: z.array(StoredCapture),
  awaitingLate: z.array(StoredCapture),
  recentWindows: z.array(z.object({ rack: Name, window: Window })).default([]),
  sweeps: z.array(z.object({ value: z.string(), context: SweepContext })),
  schedules: z.array(z.tuple([Name, TimeUs])),
  keys: z.array(z.tuple([Text, z.object({ id: Id, rack: Name.nullable() })])),
  advice: z.array(z.tuple([Name, AdviceState])),
  episodes: StoredEpisodes.prefault({}),
  sampleSeq: z.int(),
});
export type LogSnapshot = z.infer<typeof LogSnapshot>;

const SnapshotFormat = z.object({ format: z.number() }).transform(({ format }) => format);
export const readSnapshot = versionedReader("The log's snapshot", SnapshotFormat, [LogSnapshot, LogSnapshot]);

export function toSnapshot(state: LogState): LogSnapshot {
  const stored = <C>(map: Map<string, { value: string; context: C }>): { value: string; context: C }[] =>
    Array.from(map.values(), ({ value, context }) => ({ value, context }));
  const hasFarEnds = [...state.active.values()].some(({ context }) => context.farSamples.length > 0);
  return {
    format: hasFarEnds || state.episodes.waiting.length > 0 ? 2 : 1,
    leader: state.leader,
    paused: state.paused,
    roster: groupHosts(state),
    active: stored(state.active),
    awaitingLate: stored(state.awaitingLate),
    recentWindows: state.recentWindows,
    sweeps: stored(state.sweeps),
    schedules: [...state.schedules],
    keys: [...state.keys],
    advice: [...state.advice],
    episodes: { ...state.episodes, racks: [...state.episodes.racks] },
    sampleSeq: state.sampleSeq,
  };
}

function groupHosts({ racks, hosts }: LogState): HostGroup[] {
  const groups: HostGroup[] = [];
  for (const members of racks.values()) {
    for (const name of members) {
      const known = hosts.get(name) as Host;
      const last = groups.at(-1);
      if (last && isAlike(last, known)) last.hosts.push(name);
      else groups.push({ rack: known.rack, nodeName: known.nodeName, ports: known.ports, hosts: [name] });
    }
  }
  return groups;
}

export function fromSnapshot(snapshot: LogSnapshot): LogState {
  const captures = (stored: LogSnapshot["active"]): Map<string, Capture> =>
    new Map(stored.map((capture) => [capture.context.captureId, captureMachine.resolveState(capture)]));
  const state: LogState = {
    ...emptyLogState(),
    leader: snapshot.leader,
    paused: snapshot.paused,
    active: captures(snapshot.active),
    awaitingLate: captures(snapshot.awaitingLate),
    recentWindows: snapshot.recentWindows,
    sweeps: new Map(snapshot.sweeps.map((sweep) => [sweep.context.sweepId, sweepMachine.resolveState(sweep)])),
    schedules: new Map(snapshot.schedules),
    keys: new Map(snapshot.keys),
    advice: new Map(snapshot.advice),
    episodes: { ...snapshot.episodes, racks: new Map(snapshot.episodes.racks) },
    sampleSeq: snapshot.sampleSeq,
  };
  for (const { hosts, ...shared } of snapshot.roster) for (const host of hosts) addHost(state, { host, ...shared });
  return state;
}
