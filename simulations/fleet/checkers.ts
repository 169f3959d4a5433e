// Each checker states one guarantee, and yields a sentence for each breach of it.

import { isDeepStrictEqual } from "node:util";
import { endUs, type Window } from "../../events/samples/window.ts";
import { toSnapshot } from "../../state-machines/log-snapshot.ts";
import { apply, emptyLogState } from "../../state-machines/log-state.ts";
import { eventsOf, finalReport, isOwed, type Observations, type Spooled } from "./observations.ts";
import { countsFollow } from "./switches.ts";
import * as triggerCheckers from "./trigger-checkers.ts";

type Breaches = Generator<string>;

function* requestsEnd(observed: Observations): Breaches {
  const captures = eventsOf(observed, "capture.requested");
  const sweeps = eventsOf(observed, "sweep.started");
  const logged = new Set([...captures.map(({ captureId }) => captureId), ...sweeps.map(({ sweepId }) => sweepId)]);
  for (const { id } of observed.accepted) if (!logged.has(id)) yield `${id} was accepted, and is not in the log`;
  for (const { captureId } of captures) if (!finalReport(observed, captureId)) yield `${captureId} has no report`;
  for (const captureId of observed.calledDoneEarly) yield `${captureId} was called finished before it had a report`;
  const skips = eventsOf(observed, "sweep.skipped");
  const cancelled = new Set(eventsOf(observed, "sweep.cancelled").map(({ sweepId }) => sweepId));
  for (const { sweepId, turns } of sweeps) {
    for (const { rack } of turns) {
      const taken = [...captures, ...skips].filter((event) => event.sweepId === sweepId && event.rack === rack).length;
      if (taken > 1 || (taken === 0 && !cancelled.has(sweepId))) yield `Sweep ${sweepId} took ${rack} ${taken} times`;
    }
  }
}

function* keysHold(observed: Observations): Breaches {
  const ids = new Map<string, string>();
  const logged = [
    ...eventsOf(observed, "capture.requested").map(({ key, captureId }) => ({ key, id: captureId })),
    ...eventsOf(observed, "sweep.started").map(({ key, sweepId }) => ({ key, id: sweepId })),
  ];
  for (const { key, id } of [...logged, ...observed.accepted]) {
    if (key === undefined) continue;
    if ((ids.get(key) ?? id) !== id) yield `The key ${key} gave both ${ids.get(key)} and ${id}`;
    ids.set(key, id);
  }
}

/** Both as the log planned them, where a window that every agent refused holds nothing, and as hosts sampled them. A past one holds nothing either. */
function* windowsApart(observed: Observations): Breaches {
  const overlap = (a: Window, b: Window): boolean => a.startUs < endUs(b) && b.startUs < endUs(a);
  const racks = new Map(eventsOf(observed, "capture.requested").map(({ captureId, rack }) => [captureId, rack]));
  const agents = new Set<string>();
  const held = new Map<string, { window: Window; willing: Set<string> }>();
  for (const event of observed.log.flatMap(({ events }) => events)) {
    if (event.type === "host.joined") agents.add(event.host);
    if (event.type === "host.forgotten") agents.delete(event.host);
    if (event.type === "capture.postponed" && !event.calledOff) held.delete(event.captureId);
    if (event.type === "capture.refused") held.get(event.captureId)?.willing.delete(event.host);
    if (event.type !== "capture.scheduled" || event.past) continue;
    const { captureId, window, hosts } = event;
    for (const [otherId, other] of held) {
      const rivals = racks.get(otherId) === racks.get(captureId) && other.willing.size > 0;
      if (rivals && overlap(window, other.window)) yield `${captureId} was scheduled over ${otherId}`;
    }
    held.set(captureId, { window, willing: new Set(hosts.filter((host) => agents.has(host))) });
  }
  const past = new Set(eventsOf(observed, "capture.scheduled").flatMap((event) => (event.past ? event.captureId : [])));
  const armed = observed.spooled.filter(({ captureId, ingressBytes }) => !past.has(captureId) && ingressBytes !== null);
  const clash = (a: Spooled, b: Spooled): boolean => a.rack === b.rack && overlap(a.window, b.window);
  for (const a of armed) {
    const b = armed.find((b) => a.captureId < b.captureId && clash(a, b));
    if (b) yield `${a.host} sampled ${a.captureId} while ${b.host} sampled ${b.captureId}`;
  }
}

/** A set may be missing only where retention took it, or where the log says why its host or its window was given up. */
function* samplesKept(observed: Observations): Breaches {
  const closed = new Set(eventsOf(observed, "capture.closed").map(({ captureId }) => captureId));
  const refusals = eventsOf(observed, "capture.refused");
  const calledOff = eventsOf(observed, "capture.abandoned").filter(
    ({ reasonCode }) => reasonCode === "clock-went-back",
  );
  for (const { captureId } of calledOff) closed.add(captureId);
  const deliveries = eventsOf(observed, "capture.delivered");
  for (const { captureId, host, ingressBytes, atMs, acknowledged, diedInMemory } of observed.spooled) {
    if (!acknowledged && !diedInMemory) yield `${host} still holds ${captureId}`;
    const report = finalReport(observed, captureId);
    const port = report?.event.data.ports.find((candidate) => candidate.host === host);
    if (!acknowledged || port?.totals.ingressBytes === ingressBytes) continue;
    const own = (event: { captureId: string; host: string }): boolean =>
      event.captureId === captureId && event.host === host;
    if (ingressBytes === null && deliveries.some(own)) continue;
    const tooLate = !deliveries.some(own) && (closed.has(captureId) || refusals.some(own));
    const expired =
      port?.reasonCode === "samples-expired" && (report?.storedAtMs ?? 0) - atMs > observed.sampleRetentionMs;
    if (!tooLate && !expired) yield `${host}'s set for ${captureId} was acknowledged, and is not in the final report`;
  }
}

/** Hosts count random bytes, so no two periods are alike. */
function* ledgerCountsOnce({ counted, ledger }: Observations): Breaches {
  const nameOf = ({ host, startUs, bytes }: Observations["ledger"][0]): string =>
    `${host}'s ${bytes} bytes from ${startUs}`;
  const stored = ledger.map(nameOf);
  const cut = new Set(counted.map(nameOf));
  for (const name of stored) if (!cut.has(name)) yield `${name} are stored, and were never counted`;
  for (const period of counted.filter(({ bytes }) => bytes > 0)) {
    const times = stored.filter((name) => name === nameOf(period)).length;
    if (times > 1 || (period.confirmed && times === 0)) yield `${nameOf(period)} are stored ${times} times`;
  }
}

/** Without this, a ledger that confirmed nothing would pass. */
function* ledgerRecovers({ counted, ledgerHosts, calmAtMs }: Observations): Breaches {
  for (const period of counted) {
    if (isOwed(period, calmAtMs)) yield `${period.host}'s period from ${period.startUs} is not confirmed`;
  }
  for (const host of ledgerHosts) {
    const fresh = counted.filter((one) => one.host === host && one.atMs > calmAtMs && Math.abs(one.aheadUs) < 1e6);
    if (!fresh.some(({ confirmed }) => confirmed)) yield `After the faults, ${host} has no period confirmed`;
  }
}

function* revisionsFixed({ reports }: Observations): Breaches {
  const texts = new Map<string, string>();
  for (const { event, text } of reports) {
    if ((texts.get(event.id) ?? text) !== text) yield `${event.id} was published with two contents`;
    texts.set(event.id, text);
  }
}

function* replayMatches({ log, probes }: Observations): Breaches {
  if (probes.length === 0) yield "No coordinator's state could be read";
  const state = emptyLogState();
  const unmatched = new Set(probes);
  const compare = (seq: number): void => {
    const due = [...unmatched].filter((probe) => probe.seq === seq);
    const replayed = due.length > 0 ? JSON.stringify(toSnapshot(state)) : "";
    for (const probe of due) {
      if (probe.state === replayed || isDeepStrictEqual(JSON.parse(probe.state), JSON.parse(replayed)))
        unmatched.delete(probe);
    }
  };
  for (const [seq, { events, atUs }] of log.entries()) {
    for (const event of events) {
      compare(seq);
      apply(state, event, { seq: seq + 1, atUs });
    }
    compare(seq);
  }
  compare(log.length);
  for (const { source, seq } of unmatched) yield `The state of ${source} at entry ${seq} is not what the log gives`;
}

function* oneWriter({ log }: Observations): Breaches {
  let leader: string | undefined;
  for (const [index, { writer, events }] of log.entries()) {
    if (events[0]?.type === "leader.elected") leader = events[0].coordinator;
    if (writer !== leader) yield `${writer} wrote entry ${index + 1} while ${leader} led`;
  }
}

/** Without this, a fleet that failed every capture would pass. */
function* fleetRecovers(observed: Observations): Breaches {
  yield* observed.errors;
  for (const { rack, hosts, captureId } of observed.afterwards) {
    const ports = finalReport(observed, captureId)?.event.data.ports ?? [];
    const missing = hosts.filter((host) => !ports.some((port) => port.host === host && port.status === "sampled"));
    if (missing.length > 0) yield `After the faults, a capture of ${rack} (${captureId}) lacks ${missing.join(", ")}`;
  }
}

export const CHECKERS = {
  requestsEnd,
  keysHold,
  windowsApart,
  samplesKept,
  ledgerCountsOnce,
  ledgerRecovers,
  revisionsFixed,
  replayMatches,
  oneWriter,
  fleetRecovers,
  countsFollow,
  ...triggerCheckers,
};
export type Checker = keyof typeof CHECKERS;

export interface Breach {
  checker: Checker;
  message: string;
}

export function check(observed: Observations): Breach[] {
  return (Object.keys(CHECKERS) as Checker[]).flatMap((checker) =>
    Array.from(CHECKERS[checker](observed), (message) => ({ checker, message })),
  );
}
