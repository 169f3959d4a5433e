// `npm run simulate -- --seeds 10000` tries many seeds, and `npm run simulate -- --seed 17` traces one.
import { Command, InvalidArgumentError } from "commander";
import { messageOf } from "../../base/errors.ts";
import { type Breach, check } from "./checkers.ts";
import { eventsOf } from "./observations.ts";
import { type Run, records, simulate } from "./simulate.ts";

const PROGRESS_EVERY = 250;

function wholeNumber(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError("Give a whole number, from 1 up.");
}

function show(seed: number, breaches: Breach[]): void {
  for (const { checker, message } of breaches) console.log(`seed ${seed}: ${checker}: ${message}`);
}

function tally({ observed, faults }: Run): Record<string, number> {
  return {
    faults: faults.length,
    elections: eventsOf(observed, "leader.elected").length,
    snapshots: eventsOf(observed, "log.snapshotted").length,
    captures: eventsOf(observed, "capture.requested").length,
    triggers: observed.raised.length,
    "past windows": eventsOf(observed, "capture.scheduled").filter(({ past }) => past).length,
    "far ends": eventsOf(observed, "capture.delivered").filter(({ farEnd }) => farEnd).length,
    "switches' counts": eventsOf(observed, "capture.counted").length,
    "sample sets": observed.spooled.length,
    "confirmed ledger periods": observed.counted.filter(({ confirmed }) => confirmed).length,
    "later revisions": eventsOf(observed, "capture.published").filter(({ revision }) => revision > 1).length,
  };
}

async function traceSeed(seed: number): Promise<number> {
  const { observed } = await simulate(seed, {}, console.log);
  for (const [index, { atUs, writer, events }] of observed.log.entries()) {
    for (const event of events) console.log(index + 1, atUs, writer, JSON.stringify(event));
  }
  const breaches = check(observed);
  show(seed, breaches);
  return Number(breaches.length > 0);
}

async function trySeeds(from: number, count: number, onlyRecording: boolean): Promise<number> {
  // Faults throw all the time. A trace of one seed has the stacks.
  Error.stackTraceLimit = 0;
  const totals = new Map<string, number>();
  let failures = 0;
  for (let seed = from, tried = 0; tried < count; seed++) {
    if (onlyRecording && !records(seed)) continue;
    const run = await simulate(seed).catch((error: unknown) => console.log(`seed ${seed}: ${messageOf(error)}`));
    const breaches = run ? check(run.observed) : [];
    show(seed, breaches);
    if (!run || breaches.length > 0) failures++;
    for (const [name, more] of Object.entries(run ? tally(run) : {})) totals.set(name, (totals.get(name) ?? 0) + more);
    if (++tried % PROGRESS_EVERY === 0) console.error(`${tried} seeds, up to ${seed}: ${failures} failed so far`);
  }
  console.log(
    `${count} seeds, ${failures} failed. Simulated: ${[...totals].map(([name, n]) => `${n} ${name}`).join(", ")}.`,
  );
  if (failures > 0) console.log("Trace one with: npm run simulate -- --seed N");
  return Number(failures > 0);
}

const { seeds, from, recording, seed } = new Command("npm run simulate --")
  .option("--seeds <count>", "how many seeds to try", wholeNumber, 200)
  .option("--from <seed>", "the first of them", wholeNumber, 1)
  .option("--recording", "only seeds whose fleet records, and so has triggers and past windows", false)
  .option("--seed <seed>", "print all that happens under this one seed", wholeNumber)
  .parse()
  .opts<{ seeds: number; from: number; recording: boolean; seed?: number }>();
process.exitCode = await (seed === undefined ? trySeeds(from, seeds, recording) : traceSeed(seed));
