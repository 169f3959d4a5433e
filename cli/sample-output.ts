import { accessSync, constants, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, RackscopeError } from "../base/errors.ts";
import { correlate } from "../correlator/correlate.ts";
import { newSettings } from "../events/reports/correlation.ts";
import { encodeSampleSet } from "../events/samples/codec.ts";
import type { SampleSet } from "../events/samples/sample-set.ts";
import type { CommonOptions } from "./options.ts";
import { note } from "./output.ts";
import { printReport } from "./report-output.ts";

/** Fails before a window is spent on a file that could not be saved. */
export function checkWritable(path: string): void {
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (!path || existing?.isDirectory()) throw new Error("it is not a file");
    accessSync(existing ? path : dirname(path), constants.W_OK);
  } catch (error) {
    throw unwritable(path, error);
  }
}

/** Prints one host's report, and saves its sample set where `out` asks for it. A failed save still prints. */
export function showSampleSet(set: SampleSet, options: CommonOptions & { out?: string }): void {
  const { captureId, rack, startUs, intervalUs, buckets } = set;
  const window = { startUs, intervalUs, buckets };
  const scope = { captureId, revision: 1, rack, window, absent: [], settings: newSettings() };
  const report = correlate(scope, [set], { series: true });
  try {
    if (options.out !== undefined) save(options.out, encodeSampleSet(set));
  } finally {
    printReport(report, options);
  }
  if (report.status === "failed") process.exitCode = 1;
}

function save(path: string, bytes: Uint8Array): void {
  try {
    writeFileSync(path, bytes);
  } catch (error) {
    throw unwritable(path, error);
  }
  note(`Saved the sample set to ${path}`);
}

function unwritable(path: string, error: unknown): RackscopeError {
  const remedy = "Give --out a file in a folder that exists, has room, and is yours to write.";
  return new RackscopeError("cannot-write", `Cannot write ${path} (${messageOf(error)}).`, remedy);
}
