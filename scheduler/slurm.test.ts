import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { expandHostlist } from "../base/hostlist.ts";
import { readSbatchLine } from "./sbatch-line.ts";
import { compressHostlist, exclusionOf } from "./slurm.ts";
import { roomWithout, slurmNamer, slurmNodesIn } from "./slurm-nodes.ts";

test.each([
  ["gpu04 gpu01 gpu02 gpu03 gpu09 login", "gpu[01-04,09],login"],
  ["n9 n10 n11", "n[9-11]"],
  ["n1 n01 n02 n2", "n[1-2,01-02]"],
  ["r1n1 r1n2 r2n1", "r1n[1-2],r2n1"],
])("%s is %s", (names, hostlist) => expect(compressHostlist(names.split(" "))).toBe(hostlist));

test("a hostlist expands to the names that it was made from", () => {
  const number = fc.tuple(fc.oneof(fc.nat(12), fc.integer({ min: 97, max: 102 })), fc.nat(3));
  const digits = fc.oneof(
    number.map(([n, width]) => `${n}`.padStart(width, "0")),
    fc.stringMatching(/^\d{0,20}$/),
  );
  const name = fc.tuple(fc.constantFrom("n", "r1n", "7", "a-"), digits, fc.constantFrom("", "", "", ".x"));
  const property = fc.property(fc.array(name, { maxLength: 200, size: "max" }), (parts) => {
    const names = parts.map((part) => part.join(""));
    expect(expandHostlist(compressHostlist(names)).sort()).toEqual([...new Set(names)].sort());
  });
  fc.assert(property, { seed: 5, numRuns: 200 });
});

test("an exclusion takes the worst rack first, stops at its cap, and holds only names that are safe in a shell", () => {
  const avoid = [{ nodes: ["b2", "b1", "x;y", "-rf", "n[1]"] }, { nodes: ["a10", "a9", "a8"] }];
  expect(exclusionOf(avoid, 3)).toEqual({ nodes: ["b1", "b2", "a8"], overCap: 2, unfit: ["-rf", "n[1]", "x;y"] });
});

const NODES = slurmNodesIn(
  [
    "gpu1|gpu1|idle|batch|8|2:4:1|64000|0|gpu:4|(null)",
    "gpu2|gpu2|mixed|batch|8|2:4:1|64000|0|gpu:4|(null)",
    "gpu3|gpu3|drained|batch|8|2:4:1|64000|0|gpu:4|(null)",
    "gpu4|gpu4|idle|batch|8|2:4:1|64000|0|gpu:4|(null)",
    "gpu4|gpu4|idle|urgent|8|2:4:1|64000|0|gpu:4|(null)",
    "c1|Blade7.east.example|idle~|batch|8|2:4:1|64000|0|(null)|(null)",
  ].join("\n"),
);

test.each([
  ["gpu1", ["gpu1"]],
  ["GPU1.example.com", ["gpu1"]],
  ["blade7", ["c1"]],
  ["blade7.west.example", []],
  ["login1", []],
])("Slurm knows %s as %j", (host, names) => expect(slurmNamer(NODES)(host)).toEqual(names));

test("only like nodes that are up can stand in for excluded ones", () => {
  expect([["gpu1"], ["gpu4"], ["gpu1", "c1"]].map((excluded) => roomWithout(NODES, excluded))).toEqual([1, 0, 0]);
});

test("an sbatch line gives the job's name and its own exclusions, by sbatch's order of precedence", () => {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-sbatch-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const script = join(folder, "run.sh");
  writeFileSync(script, '#!/bin/sh\n#SBATCH -J "big fit" --exclude=n[1-2] # -x no\n\ntrue\n#SBATCH -x late\n');
  expect(readSbatchLine(["-N", "2", script, "-x", "own"], {})).toEqual({
    jobName: "big fit",
    excluded: "n[1-2]",
    at: 0,
  });
  expect(readSbatchLine(["--exclusive", "-xn9", script], { SBATCH_JOB_NAME: "env" })).toMatchObject({
    jobName: "env",
    excluded: "n9",
    at: 2,
  });
  expect(readSbatchLine(["-Hx", "n8", "-N2", script], {})).toMatchObject({ excluded: "n8", at: 2 });
  expect(readSbatchLine([script], { SBATCH_EXCLUDE: "n7" }).excluded).toBe("n7,n[1-2]");
  expect(readSbatchLine(["-J", script, "-x", "n6", script], {})).toEqual({ jobName: script, excluded: "n6", at: 4 });
  expect(readSbatchLine(["--wrap", "true"], {})).toEqual({ jobName: "wrap", excluded: undefined, at: 0 });
  for (const args of [[], ["-J", script], ["-n1", ":", "-n2", script], ["-x", "./file", script]])
    expect(readSbatchLine(args, {})).toBeNull();
});
