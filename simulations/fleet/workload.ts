// What operators ask of the fleet while it is failing.
import { RackscopeError } from "../../base/errors.ts";
import { decodeJson } from "../../base/json.ts";
import { ReportEvent } from "../../events/reports/report-event.ts";
import type { Grid } from "../../events/samples/window.ts";
import type { RackPlan } from "../synthetic/plan.ts";
import { pick } from "./faults.ts";
import type { Observations } from "./observations.ts";
import type { Operator, World } from "./world.ts";

/** A request may be turned down for these, and for nothing else. */
const FAIR_REFUSALS =
  /^(no-coordinator|not-leader|busy|paused|rack-busy|queue-full|unknown-rack|unknown-host|usage|not-ready)$/;

export type Answers = Pick<Observations, "accepted" | "calledDoneEarly">;

export function runWorkload(
  world: World,
  operator: Operator,
  racks: RackPlan[],
  forMs: number,
  records: boolean,
): Answers {
  const { random, time } = world;
  const { control, state, process } = operator;
  const answers: Answers = { accepted: [], calledDoneEarly: [] };
  const grid = (): Grid => ({ intervalUs: 10_000, buckets: random.whole(5, 150) });
  let keys = 0;

  function later(withinMs: number, ask: () => Promise<unknown>): void {
    time.after(random.between(0, withinMs), () =>
      ask().catch((error: unknown) => {
        const fair = error instanceof RackscopeError && FAIR_REFUSALS.test(error.code);
        if (!fair) world.errors.push(`A request failed: ${error}`);
      }),
    );
  }

  /** Sends a request now, and perhaps again with the same key. */
  async function withKey(ask: (key: string) => Promise<string>): Promise<string> {
    const key = `key-${keys++}`;
    const once = async (): Promise<string> => {
      const id = await ask(key);
      answers.accepted.push({ key, id });
      return id;
    };
    if (random.chance(0.4)) later(5000, once);
    return once();
  }

  /** A client takes a capture that is no longer pending to have a report. */
  async function askAfter(captureId: string): Promise<void> {
    if ((await state("pending", { captureId })).length > 0) return;
    const reported = world.streams.reports.archive.some(
      ({ data }) => Buffer.from(data).includes(captureId) && decodeJson(ReportEvent, data).data.captureId === captureId,
    );
    if (!reported) answers.calledDoneEarly.push(captureId);
  }

  async function capture(startUs?: number): Promise<void> {
    const request = { rack: pick(world, racks).rack, ...grid(), startUs };
    const captureId = await withKey(async (key) => (await control("capture", { ...request, key })).captureId);
    for (let polls = 0; polls < 3; polls++) later(2000, () => askAfter(captureId));
  }

  async function sweep(): Promise<void> {
    const plan = { grid: grid(), concurrency: random.whole(1, 3), jitterUs: pick(world, [0, 2_000_000]) };
    const sweepId = await withKey(async (key) => (await control("startSweep", { plan, key })).sweepId);
    if (random.chance(0.3)) later(2000, () => control("cancelSweep", { sweepId }));
  }

  async function pause(): Promise<void> {
    later(3000, () => control("resume", {}));
    await control("pause", { reason: "simulated" });
  }

  const chosenStart = (): Promise<void> => capture(process.clock.nowUs() + random.whole(0, 6000) * 1000);
  const pastStart = (): Promise<void> => capture(process.clock.nowUs() - random.whole(0, 8_000_000));
  const forget = (): Promise<unknown> => control("forget", { host: pick(world, [...world.hosts.keys()]) });
  const mix: [() => Promise<unknown>, number][] = [
    [() => capture(), random.whole(3, 8)],
    [chosenStart, random.whole(0, 3)],
    [pastStart, records ? random.whole(1, 3) : 0],
    [sweep, random.whole(0, 2)],
    [pause, Number(random.chance(0.25))],
    [forget, Number(random.chance(0.25))],
  ];
  for (const [ask, times] of mix) for (let left = times; left > 0; left--) later(forMs, ask);
  return answers;
}
