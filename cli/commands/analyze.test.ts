import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, describe, expect, test } from "vitest";
import { FleetSummary } from "../../events/reports/fleet.ts";
import { Report } from "../../events/reports/report.ts";
import { encodeSampleSet } from "../../events/samples/codec.ts";
import { every, host, START_US, wave } from "../../testing/sets.fixture.ts";

const ROOT = resolve(import.meta.dirname, "../..");
const META = resolve(ROOT, "../shared/data/meta-rack-156");
const scratch = mkdtempSync(join(tmpdir(), "rackscope-analyze-"));
afterAll(() => rmSync(scratch, { recursive: true }));

function run(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args], {
    cwd: scratch,
    encoding: "utf8",
    maxBuffer: 64e6,
  });
  return {
    status,
    stdout,
    stderr,
    documents: () =>
      stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
  };
}

function write(files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(scratch, path)), { recursive: true });
    writeFileSync(join(scratch, path), content);
  }
}

const set = (name, rest) => encodeSampleSet(host(name, { tasks: { train: wave(2000, every(100, 20, 6)) }, ...rest }));
const record = (rack, name, fields) =>
  gzipSync(JSON.stringify({ rack_id: rack, server_hostname: name, ingressBytes: [1e6, 0], ...fields }));

write({
  "sets/a.rss": set("a"),
  "sets/b": set("b", { captureId: "sampled-by-itself" }),
  "sets/deep/c.rss": set("c"),
  "sets/deep/copy.rss": set("c"),
  "sets/later.rss": set("a", { startUs: START_US + 1e7 }),
  "sets/other-rack.rss": set("z", { rack: "r2" }),
  "sets/notes.txt": "hello",
  "sets/.DS_Store": "hidden",
  "cut.rss": set("a").subarray(0, 200),
  "rackscope.yaml": "switches: { default: { alpha: 1, buffer: 400KB } }",
  "meta/h1/rackId_1_hostId_1.txt.gz": record("1", "1", { tw_tasks: [7] }),
  "meta/h1/rackId_1_hostId_2.txt.gz": record("1", "2", { tw_tasks: [7, 8] }),
  "meta/h1/rackId_1_hostId_3.txt.gz": record("1", "3").subarray(0, 30),
  "meta/h1/rackId_1_hostId_4.txt.gz": record("1", "4", { ingressBytes: undefined }),
  "meta/h1/renamed.json": gunzipSync(record("2", "5")),
  "meta/h2/rackId_1_hostId_1.txt.gz": record("1", "1"),
});
symlinkSync("..", join(scratch, "sets/deep/loop"));

describe("analyze", () => {
  test("gives a report for each rack and window, and names what it skips", () => {
    const { status, stderr, documents } = run("analyze", "sets", "sets/a.rss", "--json", "--config", "rackscope.yaml");
    const reports = documents().map((document) => Report.parse(document));
    expect(reports.map(({ rack, ports }) => [rack, ports.map((port) => port.host).join()])).toEqual([
      ["r1", "a,b,c"],
      ["r1", "a"],
      ["r2", "z"],
    ]);
    expect(reports[0].findings.map(({ kind }) => kind)).toEqual(["self-contention", "buffer-share"]);
    expect(reports[0].ports[0].series).toBeUndefined();
    expect([status, stderr.match(/^Skipped \S+/gm)]).toEqual([
      0,
      ["Skipped sets/notes.txt:", "Skipped sets/deep/copy.rss:"],
    ]);
  });

  test("takes --series and --link-speed", () => {
    const [report] = run("analyze", "sets/a.rss", "--json", "--series", "--link-speed", "1G").documents();
    expect([report.ports[0].series.ingressBytes.length, report.bursts.length]).toEqual([2000, 0]);
  });

  test("names a damaged record's host as missing", () => {
    const [report] = run("analyze", "meta/h1", "--json").documents();
    expect([report.status, ...report.ports.map((port) => port.reasonCode)]).toEqual([
      "partial",
      undefined,
      undefined,
      "damaged-record",
      "no-series",
    ]);
  });

  test.each([
    ["cut.rss", /^rackscope: cut\.rss: The sample set is truncated.*\nCopy it again.*\n$/],
    ["nowhere", /^rackscope: nowhere: There is no such file or folder\.\nCheck the path\.\n$/],
  ])("explains %s, with no stack trace", (path, message) => {
    expect(run("analyze", path)).toMatchObject({ status: 1, stdout: "", stderr: expect.stringMatching(message) });
  });

  test("reproduces Meta's own bursts, and the totals of its rack 156", ({ skip }) => {
    skip(!existsSync(META), "../shared/data is absent");
    const [report] = run("analyze", META, "--json").documents();
    const answers = readdirSync(META)
      .map((file) => JSON.parse(gunzipSync(readFileSync(join(META, file)))))
      .filter((one) => one.burst_result);
    expect(answers).toHaveLength(4);
    for (const { server_hostname, burst_result } of answers) {
      const ours = report.bursts.filter((burst) => burst.host === server_hostname);
      expect(
        ours.map((burst) => ({
          Position: burst.startBucket,
          Length: burst.lengthBuckets,
          ingressVol: burst.bytes,
          ingressMax: burst.peakBytes,
        })),
      ).toEqual(Object.values(burst_result.ingress)[0].slice(0, -1));
    }
    expect([report.ports.length, new Set(report.bursts.map((burst) => burst.host)).size]).toEqual([87, 41]);
    expect(report).toMatchObject({ burstCounts: { all: 765, contended: 591, lossy: null }, findings: [] });
    expect(report.contention).toMatchObject({ mean: expect.closeTo(1.1353, 4), p90: 2, max: 5 });
  });
});

describe("fleet on files", () => {
  test("keeps the dataset's hours apart, uses its task lists and names the records that it skips", () => {
    const { stderr, documents } = run("fleet", "meta", "--json");
    expect(FleetSummary.parse(documents()[0]).racks).toMatchObject([
      { rack: "1", captures: 2, contention: { mean: 0.75 }, topWorkload: { workload: "meta:7", hostShare: 1 } },
      { rack: "2", captures: 1, topWorkload: null },
    ]);
    expect(stderr).toMatch(
      /hostId_3\.txt\.gz: The record is truncated.*\n.*hostId_4\.txt\.gz: The record has no series/,
    );
  });

  test("leaves the records of other racks unread, and says when no rack matches", () => {
    const other = run("fleet", "meta", "--json", "--rack", "2");
    expect(other.documents()).toMatchObject([{ racks: [{ rack: "2" }] }]);
    expect(other.stderr).not.toContain("rackId_1_");
    const none = run("fleet", "meta", "--rack", "9");
    expect(none).toMatchObject({ status: 0, stderr: expect.stringContaining("No captures match. Check --rack") });
  });

  test("names a rack that sampled nothing, and needs no coordinator to say more", () => {
    const port = { series: {}, failure: { reasonCode: "interface-vanished", reason: "It is gone." } };
    write({ "gone/a.rss": encodeSampleSet(host("a", { ingress: [0], port })) });
    expect(run("fleet", "gone").stdout).toContain("1 rack: r1. `rackscope analyze` lists them.");
    expect(run("analyze", "gone").stdout).toContain("It is gone.");
  });

  test("filters by rack and time", () => {
    const since = new Date(START_US / 1000 + 1).toISOString();
    expect(run("fleet", "sets", "--json", "--rack", "r[1]", "--since", since).documents()).toMatchObject([
      { captures: 1, racks: [{ rack: "r1", hosts: 1 }] },
    ]);
  });
});
