// `npm run trial:remedies -- [--runs 10] [--seed 1] [CASE...]`, as root. It fails unless each check holds in 9 runs of 10.
import { parseArgs } from "node:util";
import { messageOf, UsageError } from "../../../base/errors.ts";
import { parseCount } from "../../../base/units.ts";
import { Random } from "../../synthetic/random.ts";
import { openLab } from "../lab.ts";
import { CASES, type Case } from "./cases.ts";
import { startRig } from "./rig.ts";
import { checksOf, type Run, runOnce } from "./trial.ts";

const PASS_SHARE = 0.9;

async function trial(name: string, one: Case, runs: number, seed: number): Promise<boolean> {
  const lab = openLab();
  const rig = await startRig(lab, one);
  const random = new Random(seed, name);
  const held = new Map<string, number>();
  for (let number = 1; number <= runs; number++) {
    const control = number % 2 === 0 ? "bbr" : "reno";
    rig.useCongestionControl(control);
    const setup = one.setup(random.whole(0, 100) / 100);
    const run = await runOnce(rig, one, setup);
    console.log(`${name} ${number}, ${control}, ${setup.flows} × ${setup.flowBytes} B: ${inWords(run)}`);
    for (const [check, holds] of Object.entries(checksOf(one, run)))
      held.set(check, (held.get(check) ?? 0) + Number(holds));
  }
  await lab.close();
  for (const [check, count] of held) console.log(`${name}: ${count} of ${runs}: ${check}`);
  return [...held.values()].every((count) => count >= PASS_SHARE * runs);
}

function inWords({ dropsPerRound, outcomes, mended, repeated }: Run): string {
  const share = (value: number): string => `${(100 * value).toFixed(1)}%`;
  return [
    `${dropsPerRound.toFixed(0)} drops a round`,
    ...outcomes.map(
      (one) => `${one.amount} removes ${share(one.removed)}, and a quarter ${share(one.removedByQuarter)}`,
    ),
    `mended: ${mended ? mended.verdict : "there was no remedy"}`,
    `repeated: ${repeated.verdict} (${[repeated.a, repeated.b].map((side) => side.lostPacketsPerSecond?.toFixed(0)).join(" and ")} lost a second)`,
  ].join("; ");
}

async function main(): Promise<void> {
  const options = { runs: { type: "string", default: "10" }, seed: { type: "string", default: "1" } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [runs, seed] = [parseCount(values.runs), parseCount(values.seed)];
  const chosen = Object.entries(CASES).filter(([name]) => positionals.length === 0 || positionals.includes(name));
  if (runs === 0 || chosen.length < positionals.length)
    throw new UsageError(
      "There is no such trial.",
      `Give 1 or more runs, and any of ${Object.keys(CASES).join(", ")}.`,
    );
  for (const [name, one] of chosen) if (!(await trial(name, one, runs, seed))) process.exitCode = 1;
}

await main().catch((error: unknown) => {
  console.error(messageOf(error), error instanceof Error && "remedy" in error ? error.remedy : "");
  process.exit(2);
});
