// The reports' tables over a real stream: revisions, the sums of stretches, paging and a rebuild.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { formatTime } from "../../base/units.ts";
import { digestReport } from "../../correlator/fleet/digest.ts";
import { fleetSummary } from "../../correlator/fleet/summary.ts";
import { Thresholds } from "../../events/reports/analysis-settings.ts";
import { summarise } from "../../events/reports/report.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { publishReport } from "../../simulations/synthetic/publish.ts";
import { until } from "../../testing/rack.fixture.ts";
import { every, host, reportOf, wave } from "../../testing/sets.fixture.ts";
import { openConnection } from "../../transport/connection.ts";
import { startLocalServer } from "../../transport/local-server.ts";
import { openStream } from "../../transport/streams.ts";
import { openDatabase } from "./database.ts";
import { project } from "./projection.ts";
import { reportIndex } from "./report-index.ts";
import { reportProjector } from "./reports.ts";
import { rowsOn } from "./sql.ts";
import { addUpStretches, DAY_US } from "./stretches.ts";

const HOUR_US = DAY_US / 24;
const FIRST_US = 19_999 * DAY_US;
const HOURS = 300;
const RACKS = ["r1", "r2", "s1", "s2"];
const hourUs = (hour) => FIRST_US + hour * HOUR_US;
const KINDS = [1, 2, 3, 5, 8].map((length) => {
  const report = reportOf([host("h", { tasks: { [`job${length % 3}`]: wave(100, every(length * 10, 0, length)) } })]);
  return [summarise(report), digestReport(report)];
});

let folder, server, connection, stream, database, projection, index;
/** The rebuild reads nothing before this place. */
let heldBeforeSeq = Infinity;

function publish(hour, rack, kind, revision = 1) {
  const [report, digest] = KINDS[kind % KINDS.length];
  const own = { captureId: `${rack}-${hour}`, rack, revision, start: formatTime(hourUs(hour)) };
  return publishReport(stream, { ...report, ...own }, digest);
}

function startIndex(isBusy = () => false, onRead = () => {}) {
  const follow = (from, handle) => (from < heldBeforeSeq ? () => {} : stream.follow(from, handle));
  // The tests add up stretches themselves, which two writers must not do at once.
  const real = reportProjector((_, error) => expect.fail(error));
  const projector = { ...real, read: (stored) => onRead() ?? real.read(stored), maintain: async () => {} };
  projection?.stop();
  projection = project(database, { ...stream, follow }, projector, { clock: systemClock, log: silentLogger }, isBusy);
  index = reportIndex(database, projection);
}

const fleet = async (selection) => fleetSummary(await index.fleet(selection), Thresholds.parse({}));
const ids = async (filter) => (await index.captures({ limit: 1000, ...filter })).map((row) => row.captureId);
const sql = (text) => database.use((one) => rowsOn(one)(text));

beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), "rackscope-test-"));
  server = await startLocalServer({ storeDir: join(folder, "nats") });
  connection = await openConnection({ server: server.url }, "test");
  stream = await openStream(connection, { name: "REPORTS", subject: SUBJECTS.allReports });
  database = await openDatabase(join(folder, "index.duckdb"), silentLogger);
  for (let hour = 0; hour < HOURS; hour++)
    await Promise.all(RACKS.map((rack, i) => publish(hour, rack, hour * (i + 1))));
  await publish(3, "r1", 4, 2);
});
afterAll(async () => {
  projection.stop();
  await Promise.all([database.close(), connection.close()]);
  await server.stop();
  rmSync(folder, { recursive: true, force: true });
});

test("a rebuild gives the newest day and new reports first, says how far it is, and survives a restart", async () => {
  heldBeforeSeq = 700;
  startIndex();
  const lastDay = { sinceUs: hourUs(HOURS - 24) };
  await until(async () => expect(await fleet(lastDay)).toMatchObject({ captures: 96 }));
  await publish(HOURS, "r1", 0);
  expect(await ids({ limit: 2 })).toEqual([`r1-${HOURS}`, `r1-${HOURS - 1}`]);
  const refusal = {
    code: "rebuilding",
    message: expect.stringContaining("42% is done"),
    remedy: expect.stringContaining("since 2024-"),
  };
  for (const asked of [() => fleet({}), () => ids({}), () => index.find("r2-0")])
    await expect(asked()).rejects.toMatchObject(refusal);

  heldBeforeSeq = 0;
  let busyLooks = 3;
  startIndex(
    () => --busyLooks > 0,
    () => void expect.soft(busyLooks, "it reads nothing while the leader is busy").toBeLessThan(1),
  );
  await until(async () => expect(await fleet({})).toMatchObject({ captures: HOURS * 4 + 1 }));
  expect(await index.captures({ rack: "r1", sinceUs: hourUs(3), untilUs: hourUs(4), limit: 9 })).toMatchObject([
    { revision: 2 },
  ]);
});

test("pages follow one another through captures that start together", async () => {
  const range = { untilUs: hourUs(3), limit: 5 };
  const pages = [await ids(range)];
  while (pages.at(-1).length === 5) pages.push(await ids({ ...range, after: pages.at(-1).at(-1) }));
  expect(pages.flat()).toEqual([2, 1, 0].flatMap((hour) => RACKS.map((rack) => `${rack}-${hour}`)));
  await expect(ids({ after: "gone" })).rejects.toMatchObject({ code: "unknown-capture" });
});

test("the sums of stretches give the figures of their captures, through a late revision and expiry", async () => {
  const selections = [
    {},
    { sinceUs: hourUs(30), untilUs: hourUs(100), racks: ["r*"] },
    { racks: ["s1"], sinceUs: hourUs(48) },
  ];
  // Sums of fractions differ in their last digits with their order.
  const figures = async () =>
    JSON.stringify(await Promise.all(selections.map(fleet)), (_, value) => value?.toPrecision?.(9) ?? value);
  const bursts = async () => (await fleet({})).bursts.count;
  const fromCaptures = await figures();
  await database.use((one) => addUpStretches(rowsOn(one), hourUs(6 * 24 + 1), () => true));
  expect(await sql("SELECT DISTINCT lengthUs FROM reports.stretches")).toHaveLength(3);
  expect(await figures()).toEqual(fromCaptures);

  const before = await bursts();
  await publish(50, "r1", 4, 2);
  expect(await bursts()).toBe(before - KINDS[0][1].bursts.count + KINDS[4][1].bursts.count);
  await stream.trim(30 * 4 + 1);
  const kept = await index.captures({ limit: 2000 });
  expect(kept).toHaveLength((HOURS - 30) * 4 + 2);
  const keptBursts = kept.reduce((sum, row) => sum + row.bursts, 0);
  expect(await bursts()).toBe(keptBursts);
  await database.use((one) => reportProjector().maintain(one, 30 * 4 + 1, 0));
  expect(await sql("FROM reports.captures")).toHaveLength(kept.length);
  expect(await bursts()).toBe(keptBursts);
});
