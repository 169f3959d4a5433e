import { execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import {
  closeSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { silentLogger } from "../../base/logger.ts";
import { SAMPLE_FORMAT } from "../../events/samples/codec.ts";
import { START_US, stretch } from "./stretch.fixture.ts";
import { Tape } from "./tape.ts";

const ROOMY = { keepUs: 3600e6, sizeBytes: 1e9 };
let disk, folder;
beforeEach(() => {
  disk = mkdtempSync(join(tmpdir(), "rackscope-tape-"));
  execFileSync("mount", ["-n", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]);
  folder = join(disk, "tape");
});
afterEach(() => {
  execFileSync("umount", ["-n", "-l", disk]);
  rmSync(disk, { recursive: true });
});

/** Adds a file of 16 KB for each second. */
async function record(tape, from, to, limits = ROOMY) {
  for (let second = from; second < to; second++) {
    const noise = () => Array.from({ length: 1000 }, () => randomInt(1e7));
    tape.add(
      [
        stretch(
          second * 1000,
          1000,
          [1, 2, 3, 4].map((peer) => ["a", `10.0.0.${peer}`, noise()]),
        ),
      ],
      limits,
    );
    await tape.written();
  }
}
const seconds = (tape) => tape.reels.map(({ tick }) => tick / 1000);
const onDisk = () => readdirSync(folder).reduce((sum, file) => sum + statSync(join(folder, file)).blocks * 512, 0);

test("it keeps the newest within its time and its size, over a restart, for its owner alone", async () => {
  await record(await Tape.open(folder, silentLogger), 0, 8, { ...ROOMY, keepUs: 5e6 });
  const tape = await Tape.open(folder, silentLogger);
  expect(seconds(tape)).toEqual([3, 4, 5, 6, 7]);
  expect(await tape.read(tape.reels[0])).toMatchObject({ startUs: START_US + 3e6, buckets: 1000 });
  expect(statSync(join(folder, readdirSync(folder)[0])).mode & 0o077).toBe(0);
  await record(tape, 8, 10, { ...ROOMY, sizeBytes: 52_000 });
  expect(seconds(tape)).toEqual([7, 8, 9]);
  await expect.poll(onDisk).toBeLessThanOrEqual(52_000);
});

test("a clock that is hours ahead erases nothing, but what is days old goes", async () => {
  const tape = await Tape.open(folder, silentLogger);
  await record(tape, 0, 2);
  tape.trim(ROOMY, START_US + 5 * 3600e6);
  expect(seconds(tape)).toEqual([0, 1]);
  tape.trim(ROOMY, START_US + 48 * 3600e6);
  await expect.poll(() => readdirSync(folder)).toEqual([]);
});

test("a disk that fills shortens it and keeps its reserve; a full one loses nothing new; and it grows back", async () => {
  const tape = await Tape.open(folder, silentLogger);
  await record(tape, 0, 60);
  expect(tape.shortened).toBe(true);
  expect(seconds(tape).at(-1)).toBe(59);
  expect(onDisk()).toBeGreaterThan(700_000);
  expect(onDisk()).toBeLessThan(900_000);

  await tape.erase();
  expect(() => writeFileSync(join(disk, "hog"), Buffer.alloc(2e6))).toThrow("ENOSPC");
  await record(tape, 60, 63);
  expect(readdirSync(folder)).toEqual([]);
  expect(await tape.read(tape.reels[0])).toMatchObject({ startUs: START_US + 60e6 });

  rmSync(join(disk, "hog"));
  await record(tape, 63, 65);
  expect([tape.shortened, seconds(tape)]).toEqual([false, [60, 61, 62, 63, 64]]);
});

test("a file that a power cut tore is a gap", async () => {
  await record(await Tape.open(folder, silentLogger), 0, 3);
  truncateSync(join(folder, readdirSync(folder).sort()[1]), 4096);
  const tape = await Tape.open(folder, silentLogger);
  expect(await tape.read(tape.reels[1])).toBeNull();
  expect(seconds(tape)).toEqual([0, 2]);
});

test("a file that somebody removed is a gap", async () => {
  const tape = await Tape.open(folder, silentLogger);
  await record(tape, 0, 2);
  rmSync(join(folder, readdirSync(folder).sort()[0]));
  expect(await tape.read(tape.reels[0])).toBeNull();
  expect(seconds(tape)).toEqual([1]);
});

test("a file that cannot be opened for want of descriptors is kept, and is read later", async () => {
  const tape = await Tape.open(folder, silentLogger);
  await record(tape, 0, 1);
  const limit = (...args) => execFileSync("prlimit", ["--pid", `${process.pid}`, ...args], { encoding: "utf8" }).trim();
  const usual = limit("--nofile", "--noheadings", "--output", "SOFT");
  const taken = [];
  limit("--nofile=256:");
  try {
    expect(() => {
      while (taken.length < 256) taken.push(openSync("/dev/null"));
    }).toThrow("EMFILE");
    await expect(tape.read(tape.reels[0])).rejects.toMatchObject({ code: "EMFILE" });
  } finally {
    for (const descriptor of taken) closeSync(descriptor);
    limit(`--nofile=${usual}:`);
  }
  expect(await tape.read(tape.reels[0])).toMatchObject({ startUs: START_US, buckets: 1000 });
});

test("a file in a newer format is kept for the release that wrote it", async () => {
  await record(await Tape.open(folder, silentLogger), 0, 1);
  const path = join(folder, readdirSync(folder)[0]);
  const bytes = readFileSync(path);
  bytes.writeUInt32LE(SAMPLE_FORMAT + 1, 4);
  writeFileSync(path, bytes);
  const tape = await Tape.open(folder, silentLogger);
  await expect(tape.read(tape.reels[0])).rejects.toMatchObject({ code: "newer-format" });
  expect([seconds(tape), readFileSync(path)]).toEqual([[0], bytes]);
});
