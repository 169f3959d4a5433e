import { execFile } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { DuckDBInstance } from "@duckdb/node-api";
import { afterAll, beforeAll, expect, test } from "vitest";
import { PACKAGE_ROOT } from "../base/package.ts";
import { Config } from "../config/config.ts";
import { packBatch } from "../coordinator/wan/records.ts";
import { openWanStreams } from "../coordinator/wan/store.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { encodePeriod } from "../events/wan/period.ts";
import { startRig, until } from "../testing/rack.fixture.ts";
import { at, atUs, deliver, period, SITES } from "../testing/wan.fixture.ts";

// The secret is never set, so nothing is polled: the readings are put in the stream beforehand.
const CONFIG = `${SITES}links:
  wan: { from: nyc, to: chi, framing: 4, snmp: { address: 127.0.0.1, interface: 1, community: { env: UNSET_SECRET } } }
`;
const MIRROR = ["svc", "mirrord", "systemd:mirror.service"];
const PERIODS = [0, 10, 20, 30].flatMap((fromS) => [
  period(
    "nyc1",
    fromS,
    [
      ["ada", "python3 share.py", "user:1000", "egress", 600_000],
      [...MIRROR, "egress", 200_000],
    ],
    { strayBytes: 1000 },
  ),
  period("chi1", fromS, [["ada", "=curl", "slurm:7", "ingress", 590_000]]),
]);
const NFS = { candidates: [{ task: "slurm:9", user: "bo" }] };
const WITH_GAP = [0, 30].map((fromS) => period("nyc2", fromS, [["root", "nfs", "kernel:nfs", "egress", 50_000]], NFS));
const RANGE = { sinceUs: atUs(0), untilUs: atUs(40) };
const FLAGS = ["--since", at(0), "--until", at(40)];
const record = (id, user, bytes, rest = {}) => ({
  id,
  user,
  bytes,
  direction: "sent",
  peer: "10.1.0.5",
  start: at(0),
  end: at(40),
  ...rest,
});
const LOG = {
  host: "nyc1",
  service: "systemd:mirror.service",
  records: [record("1", "bo", 500_000, { task: "slurm:9" }), record("2", "cy", 100_000)],
};

let rig;
let streams;
const usage = (query = {}) => rig.client.wan("usage", { ...RANGE, ...query }, 30_000);
const sentBy = async (query) =>
  Object.fromEntries(
    (await usage({ by: ["user"], site: "nyc", ...query })).rows.map(({ user, bytes }) => [user, bytes]),
  );

beforeAll(async () => {
  rig = await startRig(CONFIG, async ({ connection }) => {
    streams = await openWanStreams(connection, Config.parse({}));
    const readings = [0, 10, 30].map((fromS) => {
      const span = { startUs: atUs(fromS), endUs: atUs(fromS + 10) };
      return { link: "wan", ...span, outBytes: 1_000_000, inBytes: 0, bitsPerSecond: 1e6, baseline: "null" };
    });
    const outage = { startUs: atUs(600), endUs: atUs(900), outBytes: 3_000_000 };
    readings.push({ ...readings[0], ...outage });
    await streams.records.append(SUBJECTS.wanRecords, packBatch({ periods: [], claims: [], readings }, atUs(40)), {});
  });
  await deliver(rig.bus, [...PERIODS, ...PERIODS.toReversed(), ...WITH_GAP]);
});
afterAll(() => rig?.stop());

test("periods count once, and a transfer's two ends stay apart", async () => {
  await deliver(rig.bus, PERIODS);
  const { rows } = await rig.run("wan", "--by", "user", "--user", "a*", "--json", ...FLAGS);
  expect(rows()).toEqual([
    { user: "ada", measuredAt: "nyc", fromSite: "nyc", toSite: "chi", bytes: 2_400_000 },
    { user: "ada", measuredAt: "chi", fromSite: "nyc", toSite: "chi", bytes: 2_360_000 },
  ]);
  const { stdout } = await rig.run("wan", "--by", "User", ...FLAGS);
  expect(stdout).toMatch(/^ada +nyc +chi +2\.4 MB +2\.36 MB$/m);
  expect(stdout).toMatch(/nyc2 has no record from .* \(20 s\)/);
  expect(stdout).toContain("slurm:9 (bo) on nyc2");
  expect(await usage({ by: ["user"], limit: 1 })).toMatchObject({ truncated: true, rows: { length: 2 } });
});

test("traffic is listed and chosen by mount", async () => {
  const read = (user, bytes, mount) => [user, "cp", "slurm:1", "ingress", bytes, mount];
  await deliver(rig.bus, [period("chi1", -10, [read("ada", 3, "f:/a"), read("bo", 2, "f:/b"), read("bo", 1)])]);
  const ask = async (...flags) => {
    const { rows } = await rig.run("wan", "--json", "--since", at(-10), "--until", at(0), ...flags);
    return rows().map(({ user, mount, bytes }) => `${user ?? mount} ${bytes}`);
  };
  expect(await ask("--by", "mount")).toEqual(["f:/a 3", "f:/b 2", "none 1"]);
  expect(await ask("--by", "user", "--mount", "f:*")).toEqual(["ada 3", "bo 2"]);
});

test("a host cannot report for another", async () => {
  rig.bus.publish(SUBJECTS.ledger("chi1"), encodePeriod(period("nyc3", 0, [["eve", "x", "y", "egress", 1]])));
  await until(() => expect(rig.coordinator.output.stderr).toContain("names another host"));
  expect((await usage({ user: "eve" })).rows).toEqual([]);
});

test("a link is reconciled over the time that its router was read", async () => {
  const { link, series } = await usage({ link: "wan", series: "user" });
  expect(link.routerGaps).toEqual([{ since: at(20), until: at(30) }]);
  expect(link.pollError).toContain("UNSET_SECRET");
  expect(link.directions[0]).toEqual({
    fromSites: ["nyc"],
    toSites: ["chi"],
    routerBytes: 3_000_000,
    attributedBytes: 2_500_000,
    unattributedBytes: 3000,
    framingBytes: 10_000,
    unexplainedBytes: 487_000,
    excessBytes: 0,
    utilisation: 0.8,
    peakUtilisation: null,
  });
  expect(series.directions[0].router).toEqual([800_000, 800_000, null, 800_000]);
  expect(series.directions[0].stacks[0]).toEqual({ name: "ada", rates: [480_000, 480_000, null, 480_000] });
  const farEnd = await usage({ link: "wan", site: "chi" });
  expect(farEnd.link.directions[0]).toMatchObject({ routerBytes: 3_000_000, attributedBytes: 1_770_000 });
  const { stdout } = await rig.run("wan", "--link", "wan", ...FLAGS);
  expect(stdout).toContain("nyc → chi, 80% full. ada (python3 share.py) moved 60% of the bytes.");
});

test("a reading that spans an outage counts whole, or not at all", async () => {
  const routerBytes = async (fromS) =>
    (await usage({ link: "wan", sinceUs: atUs(fromS), untilUs: atUs(900) })).link.directions[0].routerBytes;
  expect([await routerBytes(600), await routerBytes(800)]).toEqual([3_000_000, null]);
});

test("each direction of a link has its own limit, and no share is over the whole", async () => {
  const both = [
    ["fay", "a", "t", "egress", 3_000_000],
    ["gus", "b", "t", "egress", 1_000_000],
    ["hal", "c", "t", "ingress", 10],
  ];
  await deliver(rig.bus, [period("nyc4", 600, both)]);
  const flags = ["--link", "wan", "--by", "user", "--by", "program", "--limit", "1"];
  const { stdout } = await rig.run("wan", ...flags, "--since", at(600), "--until", at(900));
  expect(stdout).toContain("fay (a) moved 75% of the bytes.");
  expect(stdout).toContain("hal (c) moved");
  expect(stdout).not.toContain("gus");
});

test("a period from a clock that is far ahead is not stored", async () => {
  rig.bus.publish(SUBJECTS.ledger("nyc5"), encodePeriod(period("nyc5", 86_400, [])));
  await until(() => expect(rig.coordinator.output.stderr).toContain("in the future"));
});

test("a period that ends in ten years is not stored, and the next one counts", async () => {
  const row = ["ivy", "cp", "t", "egress", 5];
  rig.bus.publish(SUBJECTS.ledger("nyc6"), encodePeriod({ ...period("nyc6", 1500, [row]), endUs: atUs(315_360_000) }));
  await until(() => expect(rig.coordinator.output.stderr).toMatch(/nyc6.*ends in the future/));
  await deliver(rig.bus, [period("nyc6", 1510, [row])]);
  expect(await sentBy({ sinceUs: atUs(1500), untilUs: atUs(1520) })).toEqual({ ivy: 5 });
});

test("telemetry splits a service's bytes once, and never adds to them", async () => {
  expect(await rig.client.sendTelemetry(LOG)).toEqual({ accepted: 2, duplicates: 0, ignored: 0 });
  const again = { ...LOG, records: [...LOG.records, record(3, 1000, 5, { peer: "192.0.2.1", task: null })] };
  expect(await rig.client.sendTelemetry(again)).toEqual({ accepted: 0, duplicates: 2, ignored: 1 });
  const others = { root: 100_000, unattributed: 4000 };
  expect(await sentBy()).toEqual({ ada: 2_400_000, bo: 500_000, cy: 100_000, svc: 200_000, ...others });
  expect(await sentBy({ task: "slurm:9", untilUs: atUs(20) })).toEqual({ bo: 250_000 });

  const boast = {
    host: "nyc1",
    service: "python3 share.py",
    records: [record("1", "di", 3e9), record("2", "ed", 1e9)],
  };
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(boast) };
  const response = await fetch(new URL("/api/v1/telemetry", await rig.httpUrl()), request);
  expect(await response.json()).toEqual({ accepted: 2, duplicates: 0, ignored: 0 });
  expect(await sentBy({ program: "python*" })).toEqual({ di: 1_800_000, ed: 600_000 });
  const backwards = { ...LOG, records: [record("4", "cy", 1, { start: at(50) })] };
  await expect(rig.client.sendTelemetry(backwards)).rejects.toThrow("records.0: must end");
});

test("telemetry that matches no traffic is named", async () => {
  const strays = [
    { host: "nyc1", service: "mirror.service" },
    { host: "nyc1", service: "mirrord" },
    { host: "nyc1.example.net", service: LOG.service },
  ];
  expect((await usage()).unmatchedTelemetry).toEqual([]);
  await Promise.all(strays.map((stray) => rig.client.sendTelemetry({ ...LOG, ...stray })));
  expect((await usage()).unmatchedTelemetry).toEqual(strays);
});

test("CSV and Parquet hold the rows", async () => {
  const flags = ["wan", "--site", "chi", ...FLAGS];
  const [csv] = await Promise.all([
    rig.run(...flags, "--format", "csv"),
    rig.run(...flags, "--out", join(rig.folder, "x.parquet")),
  ]);
  expect(csv.stdout).toBe("user,program,measuredAt,fromSite,toSite,bytes\r\nada,'=curl,chi,nyc,chi,2360000\r\n");
  const reader = await (await DuckDBInstance.create()).connect();
  const read = await reader.runAndReadAll(`FROM '${rig.folder}/x.parquet'`);
  expect(read.getRows()).toEqual([["ada", "=curl", "chi", "nyc", "chi", 2_360_000n]]);
});

test("CSV on a terminal carries no escape code from a program's name", async () => {
  await deliver(rig.bus, [period("chi2", 1200, [["eve", "x\u001b[31m", "t", "egress", 1]])]);
  const command = `"$NODE" dist/cli/main.js wan --format csv --since ${at(1200)} --server ${rig.server.url}`;
  const options = { cwd: PACKAGE_ROOT, env: { ...process.env, NODE: process.execPath } };
  const { stdout } = await promisify(execFile)("script", ["-qec", command, "/dev/null"], options);
  expect(stdout).toContain("eve,x\\u001b[31m,chi");
});

test.each([
  [["--by", "usr"], 2, "Did you mean user?"],
  [["--link", "wna"], 1, 'Did you mean "wan"?'],
  [["--site", "ny"], 2, 'Did you mean "nyc"?'],
  [["--from", "ny"], 2, 'Did you mean "nyc"?'],
  [["--since", "1m", "--until", "2m"], 2, "range is empty"],
])("wan %s is refused", async (flags, status, words) => {
  expect(await rig.run("wan", ...flags)).toMatchObject({ status, stderr: expect.stringContaining(words) });
});

test("hosts on the roster that are silent are named, and hold back completeness", async () => {
  await Promise.all([rig.addHost("nyc1", "nyc"), rig.addHost("nyc9", "nyc")]);
  const { gaps, completeUntil } = await usage({ sinceUs: atUs(30), untilUs: atUs(60) });
  expect(completeUntil).toBe(at(40));
  expect(gaps).toEqual([
    { host: "nyc9", site: null, since: at(30), until: at(60), kind: "not-started" },
    { host: "nyc1", site: "nyc", since: at(40), until: at(60), kind: "overdue" },
  ]);
  const later = await usage({ sinceUs: atUs(50), untilUs: atUs(60), site: "nyc" });
  expect(later).toMatchObject({ completeUntil: null, gaps: [{ host: "nyc1", kind: "overdue" }, { host: "nyc9" }] });
  const insideGap = await usage({ sinceUs: atUs(10), untilUs: atUs(20) });
  expect(insideGap.gaps).toContainEqual({ host: "nyc2", site: "nyc", since: at(10), until: at(20), kind: "missing" });
});

test("rolling up, repeats after it and deleting the read model change no answer", async () => {
  const wholeCell = { by: ["user", "program", "task", "host"], untilUs: atUs(300) };
  const answers = () => Promise.all([usage(wholeCell), usage({ ...wholeCell, link: "wan" })]);
  const before = await answers();
  const rolledUp = () =>
    until(async () => expect(await streams.records.bounds()).toSatisfy(({ first, last }) => first > last));
  rig.configure(`${CONFIG}retention: { ledger: 1s }`);
  await rolledUp();
  await deliver(rig.bus, PERIODS);
  expect(await rig.client.sendTelemetry(LOG)).toMatchObject({ accepted: 0 });
  const [rolled, rolledLink] = await answers();
  expect(rolled).toEqual(before[0]);
  // Five minutes are now one sum, which cannot be cut exactly at the router's gap.
  expect(rolledLink.link.directions[0].routerBytes).toBe(3_000_000);

  await rig.coordinator.stop("SIGKILL");
  rmSync(rig.stateDir, { recursive: true });
  await rig.startCoordinator();
  expect(await answers()).toEqual([rolled, rolledLink]);

  await deliver(rig.bus, [period("nyc2", 10, [["late", "cp", "user:1", "egress", 77]])]);
  await rolledUp();
  expect(await sentBy({ user: "late" })).toEqual({ late: 77 });
});
