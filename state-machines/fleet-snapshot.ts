// The fleet's state as it is stored. The log before a snapshot expires, so every later release must read this too.

import { z } from "zod";
import { Id, Name, Text, TimeUs } from "../base/names.ts";
import { Host, LOG_FORMAT } from "../events/log/log.ts";
import { Window } from "../events/samples/window.ts";
import { AdviceHistory } from "./advice.ts";
import { CaptureContext, captureMachine } from "./capture.ts";
import { addHost, type Capture, emptyFleet, type Fleet, isAlike } from "./fleet.ts";
import { SweepContext, sweepMachine } from "./sweep.ts";

/** Neighbours that differ only in name. A large fleet's roster is most of its state, and this makes it a tenth. */
const HostGroup = Host.omit({ host: true }).extend({ hosts: z.array(Name) });
type HostGroup = z.infer<typeof HostGroup>;

const StoredCapture = z.object({ value: z.string(), context: CaptureContext });

export const FleetSnapshot = z.object({
  format: z.literal(LOG_FORMAT),
  leader: Name.nullable(),
  paused: z.object({ reason: Text, atUs: TimeUs }).nullable(),
  roster: z.array(HostGroup),
  active: z.array(StoredCapture),
  awaitingLate: z.array(StoredCapture),
  recentWindows: z.array(z.object({ rack: Name, window: Window })).default([]),
  sweeps: z.array(z.object({ value: z.string(), context: SweepContext })),
  schedules: z.array(z.tuple([Name, TimeUs])),
  keys: z.array(z.tuple([Text, z.object({ id: Id, rack: Name.nullable() })])),
  advice: z.array(z.tuple([Name, AdviceHistory])),
  sampleSeq: z.int(),
});
export type FleetSnapshot = z.infer<typeof FleetSnapshot>;

export function toSnapshot(fleet: Fleet): FleetSnapshot {
  const stored = <C>(map: Map<string, { value: string; context: C }>): { value: string; context: C }[] =>
    Array.from(map.values(), ({ value, context }) => ({ value, context }));
  return {
    format: LOG_FORMAT,
    leader: fleet.leader,
    paused: fleet.paused,
    roster: groupHosts(fleet),
    active: stored(fleet.active),
    awaitingLate: stored(fleet.awaitingLate),
    recentWindows: fleet.recentWindows,
    sweeps: stored(fleet.sweeps),
    schedules: [...fleet.schedules],
    keys: [...fleet.keys],
    advice: [...fleet.advice],
    sampleSeq: fleet.sampleSeq,
  };
}

function groupHosts({ racks, hosts }: Fleet): HostGroup[] {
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

export function fromSnapshot(snapshot: FleetSnapshot): Fleet {
  const captures = (stored: FleetSnapshot["active"]): Map<string, Capture> =>
    new Map(stored.map((capture) => [capture.context.captureId, captureMachine.resolveState(capture)]));
  const fleet: Fleet = {
    ...emptyFleet(),
    leader: snapshot.leader,
    paused: snapshot.paused,
    active: captures(snapshot.active),
    awaitingLate: captures(snapshot.awaitingLate),
    recentWindows: snapshot.recentWindows,
    sweeps: new Map(snapshot.sweeps.map((sweep) => [sweep.context.sweepId, sweepMachine.resolveState(sweep)])),
    schedules: new Map(snapshot.schedules),
    keys: new Map(snapshot.keys),
    advice: new Map(snapshot.advice),
    sampleSeq: snapshot.sampleSeq,
  };
  for (const { hosts, ...shared } of snapshot.roster) for (const host of hosts) addHost(fleet, { host, ...shared });
  return fleet;
}
