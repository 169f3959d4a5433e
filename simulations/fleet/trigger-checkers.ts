// The guarantees of triggers, past windows and far ends. They go by the log's windows and times, not by the leader's rules.
import { LIMITS } from "../../base/limits.ts";
import { endUs, type Window } from "../../events/samples/window.ts";
import { eventsOf, finalReport, type Observations } from "./observations.ts";

type Breaches = Generator<string>;

const MINUTE_US = 60_000_000;
const WINDOW_US = 2_000_000;

interface Triggered {
  captureId: string;
  rack: string;
  signUs: number;
  window: Window;
  loggedAtUs: number;
}

function triggered({ log }: Observations): Triggered[] {
  return log.flatMap(({ atUs: loggedAtUs, events }) =>
    events.flatMap((event) => {
      if (event.type !== "capture.requested" || !event.trigger) return [];
      const { captureId, rack, grid, startUs = 0, trigger } = event;
      return [{ captureId, rack, signUs: trigger.atUs, window: { ...grid, startUs }, loggedAtUs }];
    }),
  );
}

/** An acknowledged trigger lies in a captured window, or its episode was counted as passed over before it was acknowledged. */
export function* triggersKept(observed: Observations): Breaches {
  const captures = triggered(observed);
  const passes = eventsOf(observed, "trigger.passed");
  const named = passes.flatMap(({ raised }) => raised);
  for (const { rack, atUs } of eventsOf(observed, "trigger.raised")) {
    const ended = [...named, ...captures.map((one) => ({ ...one, atUs: one.signUs }))];
    if (!ended.some((one) => one.rack === rack && one.atUs === atUs)) yield `${rack}'s episode at ${atUs} still waits`;
  }
  const counts = observed.log.map(({ events }) =>
    events
      .flatMap((event) => (event.type === "trigger.passed" ? Object.values(event.counts) : []))
      .reduce((a, b) => a + b, 0),
  );
  // The fewest episodes that the triggers with no capture can make.
  const uncaptured: { rack: string; atUs: number }[] = [];
  for (const { host, rack, atUs, acknowledgedAtMs, diedInMemory } of observed.raised.toSorted(
    (a, b) => a.atUs - b.atUs,
  )) {
    if (acknowledgedAtMs === null) {
      if (!diedInMemory) yield `${host} still holds its trigger at ${atUs}`;
      continue;
    }
    if (captures.some((one) => one.rack === rack && one.window.startUs <= atUs && atUs < endUs(one.window))) continue;
    const waited = named.some((one) => one.rack === rack && Math.abs(one.atUs - atUs) <= WINDOW_US / 2);
    if (!waited && !counts.some((count, index) => count > 0 && (observed.loggedAtMs[index] ?? 0) <= acknowledgedAtMs)) {
      yield `${host}'s trigger at ${atUs} was acknowledged, and the log says nothing of it`;
    }
    if (!uncaptured.some((one) => one.rack === rack && atUs - one.atUs < WINDOW_US)) uncaptured.push({ rack, atUs });
  }
  const counted = counts.reduce((a, b) => a + b, 0);
  if (uncaptured.length > counted)
    yield `${uncaptured.length} episodes had no capture, and only ${counted} were counted`;
}

export function* capturedOnce(observed: Observations): Breaches {
  const captures = triggered(observed);
  for (const [index, { captureId, rack, signUs }] of captures.entries()) {
    const first = captures
      .slice(0, index)
      .find((one) => one.rack === rack && Math.abs(one.signUs - signUs) < WINDOW_US / 2 - 1000);
    if (first) yield `${first.captureId} and ${captureId} capture one episode`;
  }
}

/** By the leaders' own clocks, and so only as far back as the last leap of one. */
export function* budgetHeld(observed: Observations): Breaches {
  const { budget, cooldown } = observed.recorder ?? { budget: 0, cooldown: 0 };
  const captures = triggered(observed);
  for (const [index, { captureId, rack, loggedAtUs }] of captures.entries()) {
    const earlier = captures.slice(0, index);
    const leap = earlier.findLastIndex((one) => one.loggedAtUs > loggedAtUs + LIMITS.maxLeadUs);
    const steady = earlier.slice(leap + 1);
    const nowUs = Math.max(loggedAtUs, ...steady.map((one) => one.loggedAtUs));
    const lately = steady.slice(steady.findLastIndex((one) => one.loggedAtUs <= nowUs - MINUTE_US) + 1);
    if (lately.length >= budget)
      yield `${captureId} is number ${lately.length + 1} within a minute, on a budget of ${budget}`;
    const last = steady.findLast((one) => one.rack === rack);
    if (last && cooldown > 0 && loggedAtUs - last.loggedAtUs < cooldown)
      yield `${captureId} came in the cooldown of ${last.captureId}`;
  }
}

/** Without this, a leader that passed over every trigger would pass. */
export function* troubleIsCaught(observed: Observations): Breaches {
  for (const { rack, hosts, atUs, atMs } of observed.lastTroubles) {
    const capture = triggered(observed).find((one) => one.rack === rack && Math.abs(one.signUs - atUs) < WINDOW_US / 4);
    const first = observed.reports.find(({ event }) => event.data.captureId === capture?.captureId);
    if (!first) yield `After the faults, a loss in ${rack} has no report`;
    else if (first.event.data.cause?.kind !== "trigger")
      yield `${first.event.id} does not give its trigger as its cause`;
    else if (first.storedAtMs - atMs > 3000)
      yield `After the faults, a loss in ${rack} took ${first.storedAtMs - atMs} ms to report`;
    const sampled =
      first?.event.data.ports.filter(({ status }) => status === "sampled").map(({ host }) => host) ?? hosts;
    for (const host of hosts) if (!sampled.includes(host)) yield `After the faults, ${first?.event.id} lacks ${host}`;
  }
}

/** A past window is the one that was asked for, and is never put off or called late. */
export function* pastStays(observed: Observations): Breaches {
  const asked = new Map(eventsOf(observed, "capture.requested").map(({ captureId, startUs }) => [captureId, startUs]));
  const abandoned = new Set(eventsOf(observed, "capture.abandoned").map(({ captureId }) => captureId));
  for (const { captureId, past } of eventsOf(observed, "capture.scheduled")) {
    const report = finalReport(observed, captureId)?.event.data;
    if (!past || !report || abandoned.has(captureId)) continue;
    if (Date.parse(report.start) !== Math.floor((asked.get(captureId) ?? 0) / 1000))
      yield `${captureId} is of another time than was asked for`;
    for (const { host, status, reasonCode } of report.ports) {
      const isWrong = reasonCode === "late" || (reasonCode === "not-recorded" && status !== "missing");
      if (isWrong) yield `${captureId} has ${host} as ${status}: ${reasonCode}`;
    }
  }
}

/** A sender's side is in the last revision, and never as a host of the rack. */
export function* farEndsJoin(observed: Observations): Breaches {
  const racks = new Map(eventsOf(observed, "capture.scheduled").map(({ captureId, hosts }) => [captureId, hosts]));
  const events = observed.log.flatMap((entry) => entry.events);
  for (const [index, event] of events.entries()) {
    if (event.type !== "capture.delivered" || !event.farEnd) continue;
    const { captureId, host } = event;
    const revised = events
      .slice(index)
      .some((later) => later.type === "capture.revised" && later.captureId === captureId);
    if (!revised) yield `${host}'s side of ${captureId} is in no revision`;
    const ports = finalReport(observed, captureId)?.event.data.ports ?? [];
    if (racks.get(captureId)?.includes(host) || ports.some((port) => port.host === host))
      yield `${captureId} has its far end ${host} in its rack`;
  }
}
