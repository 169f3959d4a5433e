import { Cron } from "croner";
import { z } from "zod";
import { RackscopeError, UsageError } from "../../base/errors.ts";
import { nameMatcher } from "../../base/hostlist.ts";
import { LIMITS } from "../../base/limits.ts";
import { nearest, newId } from "../../base/names.ts";
import { formatTime } from "../../base/units.ts";
import type { Config, Schedule } from "../../config/config.ts";
import { SweepPlan, type SweepProgress } from "../../events/requests/sweep.ts";
import { checkGrid } from "../../events/samples/window.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import type { Transaction } from "../log/writer.ts";
import { checkNotPaused, keyInUse } from "./requests.ts";
import { rackNames } from "./roster.ts";

/** The plan that a client asked for, over that of the schedule that it named. */
export function resolvePlan(config: Config, name: string | undefined, changes: Record<string, unknown>): SweepPlan {
  const schedule = config.sweeps.find((candidate) => candidate.name === name);
  if (name !== undefined && !schedule) {
    const names = config.sweeps.map((candidate) => candidate.name);
    const guess = nearest(name, names);
    const remedy = guess ? `Did you mean "${guess}"?` : "Leave the name out, and choose racks with --racks.";
    throw new RackscopeError("unknown-sweep", `The configuration has no sweep named "${name}".`, remedy);
  }
  const grid = checkGrid({ ...schedule?.plan.grid, ...Object(changes.grid) });
  const plan = SweepPlan.safeParse({ ...schedule?.plan, ...changes, grid });
  if (!plan.success) throw new UsageError(z.prettifyError(plan.error), "See `rackscope sweep start --help`.");
  return plan.data;
}

export function startSweep(
  { state, nowUs, emit }: Transaction,
  config: Config,
  random: () => number,
  plan: SweepPlan,
  key?: string,
  by?: string,
): string {
  const earlier = key === undefined ? undefined : state.keys.get(key);
  if (earlier?.rack) throw keyInUse();
  if (earlier) return earlier.id;
  checkNotPaused(state);
  if ([...state.sweeps.values()].filter(({ status }) => status === "active").length >= LIMITS.runningSweeps) {
    throw new RackscopeError(
      "queue-full",
      `${LIMITS.runningSweeps} sweeps are running.`,
      "Wait for one, or cancel it.",
    );
  }
  const matching = rackNames(state, config).filter(nameMatcher(plan.racks));
  if (matching.length === 0) {
    throw new RackscopeError(
      "unknown-rack",
      `No rack matches ${plan.racks.join(", ")}.`,
      "`rackscope hosts` lists them.",
    );
  }
  const { name, sample, grid, concurrency, jitterUs } = plan;
  const count = !sample
    ? matching.length
    : "count" in sample
      ? sample.count
      : Math.ceil(sample.share * matching.length);
  const turns = matching
    .map((rack) => ({ rack, lot: random() }))
    .sort((a, b) => a.lot - b.lot)
    .slice(0, count)
    .map(({ rack }) => ({ rack, notBeforeUs: jitterUs > 0 ? nowUs + Math.floor(random() * jitterUs) : 0 }))
    .sort((a, b) => a.notBeforeUs - b.notBeforeUs);
  const sweepId = newId(nowUs, random);
  emit({ type: "sweep.started", sweepId, name, grid, concurrency, turns, key, by });
  return sweepId;
}

export function cancelSweep({ state, emit }: Transaction, sweepId: string): SweepProgress {
  if (sweepProgress(state, sweepId).status === "running") emit({ type: "sweep.cancelled", sweepId });
  return sweepProgress(state, sweepId);
}

export function sweepProgress(state: LogState, sweepId: string): SweepProgress {
  const sweep = state.sweeps.get(sweepId);
  if (!sweep)
    throw new RackscopeError("unknown-sweep", `There is no sweep ${sweepId}.`, "`rackscope sweep` lists them.");
  const { name, startedAtUs, waiting, running, ended } = sweep.context;
  const racks = Object.values(ended).reduce((sum, count) => sum + count, waiting.length + running);
  const start = formatTime(startedAtUs);
  return { sweepId, name, status: sweep.value, start, racks, waiting: waiting.length, running, ...ended };
}

/** Starts the schedule's sweep if any slot has passed: once, however many were missed. It never overlaps itself. */
export function runSchedule(transaction: Transaction, config: Config, random: () => number, schedule: Schedule): void {
  const { state, nowUs, emit } = transaction;
  const { name } = schedule;
  const sinceUs = state.schedules.get(name);
  // One that advanced by a clock that was ahead starts afresh.
  const isKept = sinceUs !== undefined && sinceUs <= nowUs + LIMITS.maxLeadUs;
  if (isKept) {
    const running = [...state.sweeps.values()].some(
      (sweep) => sweep.status === "active" && sweep.context.name === name,
    );
    if (running || state.paused || nextSlotUs(schedule, sinceUs) > nowUs) return;
  }
  // First, so that a slot with no racks to sweep is passed over, not tried every second.
  emit({ type: "schedule.advanced", name });
  if (isKept) startSweep(transaction, config, random, schedule.plan);
}

function nextSlotUs({ everyUs, cron = "", timezone }: Schedule, afterUs: number): number {
  if (everyUs !== undefined) return (Math.floor(afterUs / everyUs) + 1) * everyUs;
  const next = new Cron(cron, { timezone }).nextRun(new Date(afterUs / 1000));
  return next ? next.getTime() * 1000 : Number.POSITIVE_INFINITY;
}
