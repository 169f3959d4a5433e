import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { Config } from "../../config/config.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { atUs, period } from "../../testing/wan.fixture.ts";
import { openConnection } from "../../transport/connection.ts";
import { startLocalServer } from "../../transport/local-server.ts";
import { openDatabase } from "../read-model/database.ts";
import { packBatch } from "./records.ts";
import { rollUp, trimRolledUp } from "./rollup.ts";
import { openWanStore, openWanStreams } from "./store.ts";
import { WanWriter } from "./writer.ts";

const folder = mkdtempSync(join(tmpdir(), "rackscope-test-"));
const config = Config.parse({});
const DAY_US = 86_400_000_000;
let server, connection, database, store;

beforeAll(async () => {
  server = await startLocalServer({ storeDir: join(folder, "nats") });
  connection = await openConnection({ server: server.url }, "test");
  database = await openDatabase(join(folder, "read-model.duckdb"), silentLogger);
  store = openWanStore(
    await openWanStreams(connection, config),
    database,
    { clock: systemClock, log: silentLogger },
    expect.unreachable,
  );
});

afterAll(async () => {
  store?.stop();
  await Promise.all([database?.close(), connection?.close()]);
  await server?.stop();
  rmSync(folder, { recursive: true, force: true });
});

const newWriter = (changes) => new WanWriter({ ...store, clock: systemClock, log: silentLogger, ...changes });
const periodsOf = (host, ...startsS) => startsS.map((fromS) => period(host, fromS, [["u", "p", "t", "egress", 100]]));
const untilStored = (writer, periods) => vi.waitFor(() => writer.record({ periods }), { timeout: 30_000 });

/** Of the detailed view, then the coarse one. */
function totals(host) {
  return store.read(async (view) => {
    const sql = (one) =>
      `SELECT count(*) AS n, sum(bytes) AS bytes FROM ${one.table("usage")} WHERE host = $host AND task = 't'`;
    return [...(await view.select(sql(view), { host })), ...(await view.select(sql(view.coarse()), { host }))];
  });
}

test("every byte counts once before a roll-up, beside it, and after the trim", async () => {
  const writer = newWriter();
  const sums = (detailedRows, coarseRows, bytes) => [detailedRows, coarseRows].map((n) => ({ n, bytes }));
  await untilStored(writer, periodsOf("chi1", 0, 10, 30, 300));
  await trimRolledUp(store, Date.now() * 1000 + 1e6, 0);
  expect(await totals("chi1")).toEqual(sums(4, 4, 400));

  while (await rollUp(store, config, atUs(0) + DAY_US));
  await untilStored(writer, periodsOf("chi1", 10, 20));
  expect(await totals("chi1")).toEqual(sums(5, 3, 500));

  await trimRolledUp(store, Date.now() * 1000 + 1e6, 0);
  expect(await totals("chi1")).toEqual(sums(3, 3, 500));
  expect(await store.records.bounds()).toEqual({ first: 2, last: 2 });
});

test("a clock that is set back counts stored time again, and those bytes count once too", async () => {
  const again = (fromS, more) => ({ ...period("chi1", fromS, [["u", "p", "t", "egress", 7]]), ...more });
  // The test above has rolled up the first, and left the second as it came.
  const periods = [again(10, { recounted: true }), again(20), period("chi1", 50, [])];
  for (const _ of [1, 2]) await untilStored(newWriter(), periods);
  expect((await totals("chi1"))[0].bytes).toBe(514);
  expect((await store.findStored({ periods, claims: [], readings: [] })).size).toBe(3);
});

test("two leaders that both take a period store it once", async () => {
  await Promise.all([1, 2].map(() => untilStored(newWriter(), periodsOf("chi2", 0))));
  expect((await totals("chi2"))[0].bytes).toBe(100);
});

test("an append that was stored, but whose answer was lost, is not stored again", async () => {
  const append = vi.fn(store.records.append).mockImplementationOnce(async (...args) => {
    await store.records.append(...args);
    throw new Error("timeout");
  });
  await untilStored(newWriter({ records: { ...store.records, append } }), periodsOf("chi3", 0));
  expect(append).toHaveBeenCalled();
  expect((await totals("chi3"))[0].bytes).toBe(100);
});

test("new periods and their repeats are stored while the read model is out, and a late one waits", async () => {
  const writer = newWriter({ findStored: () => Promise.reject(new Error("it is damaged")) });
  for (const fromS of [400, 410, 400]) await writer.record({ periods: periodsOf("chi4", fromS) });
  await expect(writer.record({ periods: periodsOf("chi4", 0) })).rejects.toThrow("it is damaged");
  await untilStored(newWriter(), periodsOf("chi4", 0, 410));
  expect((await totals("chi4"))[0]).toEqual({ n: 3, bytes: 300 });
});

/** Rolls up and trims all that is a minute old, a minute from now. */
async function rollUpAll() {
  const laterUs = Date.now() * 1000 + 61_000_000;
  while (await rollUp(store, Config.parse({ retention: { ledger: "1m" } }), laterUs));
  await trimRolledUp(store, laterUs, 60_000_000);
  expect(await store.records.bounds()).toSatisfy(({ first, last }) => first > last);
}

test("a stored period that ends in ten years makes no duplicates of later ones, rolled up or not", async () => {
  const periods = [{ ...periodsOf("chi5", 0)[0], endUs: atUs(0) + 3650 * DAY_US }];
  await store.records.append(
    SUBJECTS.wanRecords,
    packBatch({ periods, claims: [], readings: [] }, Date.now() * 1000),
    {},
  );
  await untilStored(newWriter(), periodsOf("chi5", 10));
  await rollUpAll();
  await untilStored(newWriter(), periodsOf("chi5", 10, 20));
  expect((await totals("chi5"))[0].bytes).toBe(300);
});

test("a roll-up keeps mounts apart, and says where there is none", async () => {
  const rows = [
    ["ada", "cp", "slurm:1", "egress", 1, "files:/home"],
    ["ada", "cp", "slurm:1", "egress", 2, "files:/data"],
    ["ada", "cp", "slurm:1", "egress", 4],
    ["kernel", "kernel", "kernel:nfs", "egress", 8],
  ];
  await untilStored(
    newWriter(),
    [0, 10].map((fromS) => period("chi9", fromS, rows, { strayBytes: 16 })),
  );
  await rollUpAll();
  const kept = await store.read((view) =>
    view.select(`SELECT mount, bytes FROM ${view.rolled("usage")} WHERE host = 'chi9' AND egress`),
  );
  expect(Object.fromEntries(kept.map(Object.values))).toEqual({
    ...{ "files:/home": 2, "files:/data": 4 },
    ...{ none: 8, unknown: 16, unattributed: 32 },
  });
});

test("a roll-up keeps the ten largest peers of a host, and every byte", async () => {
  const [one] = periodsOf("chi6", 0);
  const rows = Array.from({ length: 12 }, (_, n) => ({ ...one.rows[0], peer: `10.2.0.${n}`, bytes: n + 1 }));
  await untilStored(newWriter(), [{ ...one, rows, peerHosts: { "10.2.0.11": "nyc1" } }]);
  await rollUpAll();
  const kept = await store.read((view) =>
    view.select(
      `SELECT peer, peer_host, bytes FROM ${view.table("usage")} WHERE host = 'chi6' AND task = 't' ORDER BY bytes DESC, peer`,
    ),
  );
  expect(kept.map(({ bytes }) => bytes)).toEqual([12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 3]);
  expect([kept[0], kept[10]]).toMatchObject([{ peer: "10.2.0.11", peer_host: "nyc1" }, { peer: "other" }]);
});

test("roll-ups go on after a leader's clock was a year ahead", async () => {
  const ahead = { ...systemClock, nowUs: () => systemClock.nowUs() + 365 * DAY_US };
  await untilStored(newWriter({ clock: ahead }), periodsOf("chi7", 0));
  await untilStored(newWriter(), periodsOf("chi7", 10));
  await rollUpAll();
  await untilStored(newWriter(), periodsOf("chi7", 10, 20));
  await trimRolledUp(store, Date.now() * 1000, 60_000_000);
  expect((await totals("chi7")).map(({ bytes }) => bytes)).toEqual([300, 300]);
  await rollUpAll();
  expect((await totals("chi7"))[0].bytes).toBe(300);
});
