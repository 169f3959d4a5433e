// What the state and the time call for. Each decision is an event, so a new leader carries on from the log alone.

import { newId } from "../../base/names.ts";
import { analysisSettings } from "../../config/analysis.ts";
import type { Config } from "../../config/config.ts";
import type { FarEnd } from "../../events/log/episode.ts";
import type { Reason } from "../../events/samples/sample-set.ts";
import { endUs, type Grid, onGrid, type Window } from "../../events/samples/window.ts";
import { type CaptureContext, mayStillDeliver } from "../../state-machines/capture.ts";
import { isAhead } from "../../state-machines/episodes.ts";
import type { Capture, LogState } from "../../state-machines/log-state.ts";
import type { Transaction } from "../log/writer.ts";
import { asRecorded } from "./past.ts";
import { hostsOf } from "./roster.ts";

/** Long enough to log the window, and to tell a host again whose first message was lost. */
const LEAD_US = 400_000;
/** A chosen start is known early, so it is armed with more to spare. */
const CHOSEN_LEAD_US = 3_000_000;
/** No host could be ready sooner. */
export const MIN_LEAD_US = 60_000;
/** An agent needs this to read one window out and arm the next. */
const GAP_US = 200_000;
const DELIVERY_GRACE_US = 3_000_000;
/** Hosts that come back together share a revision. */
const LATE_SETTLE_US = 2_000_000;
const MAX_LATE_US = 24 * 3600 * 1_000_000;
const MAX_AWAITING_LATE = 2000;
/** Spreads a sweep's first wave, whose arming would otherwise use up the lead. */
const SWEEP_STARTS_PER_TURN = 4;

export interface Circumstances {
  config: Config;
  random: () => number;
  /** Every sample set that was in the stream at this time has been seen, so deadlines up to it may fire. */
  samplesSeenUs: number;
  /** How long appends have lately taken. A start is put off by as much, or a slow log would use up every lead. */
  logDelayUs: number;
  /** False just after an outage, while agents are still reconnecting. */
  sweepsMayStart: boolean;
  /** Some sender's side is due at any moment, so a later revision may as well wait for it. */
  farEndIsComing?(context: CaptureContext): boolean;
}

/** The time that a capture holds its rack for, if it has one yet. */
export function heldWindow({ value, context }: Capture): Window | null {
  if (value === "sampling") return context.past ? null : context.window;
  return value === "queued" && context.askedStartUs !== null
    ? { ...context.grid, startUs: context.askedStartUs }
    : null;
}

export function clashes(a: Window, b: Window | null): boolean {
  return b !== null && a.startUs < endUs(b) + GAP_US && b.startUs < endUs(a) + GAP_US;
}

export function wasJustSampled({ recentWindows }: LogState, rack: string, window: Window): boolean {
  return recentWindows.some((recent) => recent.rack === rack && clashes(window, recent.window));
}

export function plan(transaction: Transaction, circumstances: Circumstances): void {
  const { state } = transaction;
  const byRack = new Map<string, string[]>();
  for (const { context } of state.active.values()) {
    byRack.set(context.rack, [...(byRack.get(context.rack) ?? []), context.captureId]);
  }
  const onRack = (rack: string): Capture[] => (byRack.get(rack) ?? []).flatMap((id) => state.active.get(id) ?? []);
  // One pass for each step, so that a capture takes all the steps that are due in the same entry.
  for (const step of [dropIfAhead, fireDeadline, schedule, revise]) {
    for (const capture of [...state.active.values()]) {
      if (!transaction.full) step(transaction, circumstances, capture, onRack);
    }
  }
  closeOldCaptures(transaction, circumstances);
  if (!state.paused && circumstances.sweepsMayStart) advanceSweeps(transaction, circumstances, onRack);
}

type OnRack = (rack: string) => Capture[];

function dropIfAhead(transaction: Transaction, { config }: Circumstances, capture: Capture): void {
  const { nowUs, emit } = transaction;
  const { captureId, window, deadlineUs } = capture.context;
  if (capture.value !== "sampling" || !window) return;
  if (isAhead(window.startUs, nowUs)) {
    const reason = "The coordinator's clock has gone back since it chose the start. Capture again.";
    callOff(transaction, config, capture, { reasonCode: "clock-went-back", reason });
  } else if (isAhead(deadlineUs ?? 0, Math.max(endUs(window), nowUs))) {
    // A past window's deadline follows the clock, and not the window.
    emit({ type: "capture.deadline", captureId });
  }
}

/**
 * Ends a capture that is queued or sampling. Its rack is free, but for a window that hosts may have armed. Samples that
 * have come already are still reported.
 */
export function callOff({ state, nowUs, emit }: Transaction, config: Config, capture: Capture, why: Reason): void {
  const { captureId, rack, grid, askedStartUs, samples, window } = capture.context;
  if (samples.length > 0) {
    emit({ type: "capture.deadline", captureId });
    return;
  }
  if (capture.value === "sampling") emit({ type: "capture.postponed", captureId, calledOff: true });
  // Advice keeps time by its rack's newest report, so one dated hours ahead would expire it and hold off any more.
  const startUs = Math.min(window?.startUs ?? askedStartUs ?? Number.POSITIVE_INFINITY, soonest(grid, nowUs).startUs);
  emit({
    type: "capture.abandoned",
    captureId,
    window: { ...grid, startUs },
    hosts: hostsOf(state, config, rack),
    ...why,
  });
}

function fireDeadline({ emit }: Transaction, { samplesSeenUs }: Circumstances, { value, context }: Capture): void {
  if (value === "sampling" && (context.deadlineUs ?? 0) <= samplesSeenUs) {
    emit({ type: "capture.deadline", captureId: context.captureId });
  }
}

function schedule(
  transaction: Transaction,
  { config, logDelayUs }: Circumstances,
  capture: Capture,
  onRack: OnRack,
): void {
  if (capture.value !== "queued") return;
  const { state, nowUs } = transaction;
  const { captureId, rack, grid, askedStartUs } = capture.context;
  const window = askedStartUs === null ? soonest(grid, nowUs + logDelayUs) : { ...grid, startUs: askedStartUs };
  const abandon = (reasonCode: string, reason: string): void =>
    callOff(transaction, config, capture, { reasonCode, reason });
  const isDue = (): boolean =>
    askedStartUs === null
      ? isFree(onRack(rack), window, capture) && !wasJustSampled(state, rack, window)
      : askedStartUs - nowUs <= CHOSEN_LEAD_US;
  const isTooLate = window.startUs - nowUs < MIN_LEAD_US;
  const recorded = isTooLate ? asRecorded(config, rack, window) : null;
  if (state.paused) abandon("paused", "Sampling was paused in the whole fleet before the window was armed.");
  else if (recorded) armPast(transaction, captureId, recorded, hostsOf(state, config, rack));
  else if (isTooLate) abandon("too-late", "The start came before the rack could be armed.");
  else if (isDue()) arm(transaction, captureId, window, hostsOf(state, config, rack));
}

function soonest(grid: Grid, nowUs: number): Window {
  return { ...grid, startUs: onGrid(nowUs + LEAD_US, grid.intervalUs) };
}

/** Nothing is being sampled, nothing was queued earlier, and no chosen start is in the way. */
function isFree(captures: Capture[], window: Window, asking?: Capture): boolean {
  const ahead = asking ? captures.slice(0, captures.indexOf(asking)) : captures;
  return (
    !ahead.some(({ value, context }) => value === "queued" && context.askedStartUs === null) &&
    !captures.some((other) => (other.value === "sampling" && !other.context.past) || clashes(window, heldWindow(other)))
  );
}

function arm({ emit }: Transaction, captureId: string, window: Window, hosts: string[]): void {
  emit({ type: "capture.scheduled", captureId, window, deadlineUs: endUs(window) + DELIVERY_GRACE_US, hosts });
}

export function armPast(
  { nowUs, emit }: Transaction,
  captureId: string,
  window: Window,
  hosts: string[],
  farEnds: FarEnd[] = [],
): void {
  const deadlineUs = Math.max(endUs(window), nowUs) + DELIVERY_GRACE_US;
  emit({
    type: "capture.scheduled",
    captureId,
    window,
    deadlineUs,
    hosts,
    past: true,
    ...(farEnds.length > 0 && { farEnds }),
  });
}

function revise(transaction: Transaction, { config, farEndIsComing }: Circumstances, capture: Capture): void {
  if (capture.value !== "collected") return;
  const { revision, outstanding, samples } = capture.context;
  if (revision) {
    const settling =
      samples.length > revision.sampleCount && Math.abs(transaction.nowUs - revision.atUs) < LATE_SETTLE_US;
    if ((settling && outstanding.some(mayStillDeliver)) || farEndIsComing?.(capture.context)) return;
  }
  logRevision(transaction, config, capture);
}

export function logRevision({ state, emit }: Transaction, config: Config, { context }: Capture): void {
  const ports = context.samples.flatMap(({ host }) => state.hosts.get(host)?.ports ?? []);
  const switches = [...new Set(ports.map((port) => port.switch))];
  const switchesDue = context.switchCounts ? [] : switches.filter((name) => config.switches.get(name)?.polling);
  emit({
    type: "capture.revised",
    captureId: context.captureId,
    revision: (context.revision?.number ?? 0) + 1,
    samples: context.samples.map(({ seq }) => seq),
    settings: analysisSettings(config, switches),
    ...(switchesDue.length > 0 && { switchesDue }),
  });
}

/** A revision needs the capture's first sample sets too, so no window that starts by this time gets another. */
export function oldestRevisedUs(config: Config, nowUs: number): number {
  return nowUs - Math.min(MAX_LATE_US, config.retention.samples / 2);
}

function closeOldCaptures(transaction: Transaction, { config }: Circumstances): void {
  const { state, nowUs, emit } = transaction;
  const oldestUs = oldestRevisedUs(config, nowUs);
  for (const [captureId, { context }] of state.awaitingLate) {
    const startUs = context.window?.startUs ?? 0;
    const fresh = startUs > oldestUs && state.awaitingLate.size <= MAX_AWAITING_LATE;
    if (fresh && isAhead(startUs, nowUs)) continue;
    if (fresh || transaction.full) return;
    emit({ type: "capture.closed", captureId });
  }
}

/** A sweep takes only racks that nobody has asked for, which puts on-demand captures ahead of it. */
function advanceSweeps(transaction: Transaction, { config, random, logDelayUs }: Circumstances, onRack: OnRack): void {
  const { state, nowUs, emit } = transaction;
  const taken = new Set<string>();
  for (const { context } of [...state.sweeps.values()]) {
    const { sweepId, grid } = context;
    const window = soonest(grid, nowUs + logDelayUs);
    let room = context.concurrency - context.running;
    const beganAhead = isAhead(context.startedAtUs, nowUs);
    for (const { rack, notBeforeUs } of context.waiting) {
      if (room <= 0 || (notBeforeUs > nowUs && !beganAhead) || taken.size >= SWEEP_STARTS_PER_TURN || transaction.full)
        break;
      if (taken.has(rack) || !isFree(onRack(rack), window) || wasJustSampled(state, rack, window)) continue;
      const hosts = hostsOf(state, config, rack);
      if (hosts.length === 0) {
        emit({ type: "sweep.skipped", sweepId, rack });
        continue;
      }
      const captureId = newId(nowUs, random);
      emit({ type: "capture.requested", captureId, rack, grid, sweepId });
      arm(transaction, captureId, window, hosts);
      taken.add(rack);
      room--;
    }
  }
}
