import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { silentLogger } from "../../base/logger.ts";
import { Config } from "../../config/config.ts";
import { atUs, period } from "../../testing/wan.fixture.ts";
import { openConnection } from "../../transport/connection.ts";
import { startLocalServer } from "../../transport/local-server.ts";
import { openDatabase } from "../read-model/database.ts";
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
  store = openWanStore(await openWanStreams(connection, config), database, silentLogger, expect.unreachable);
});

afterAll(async () => {
  store?.stop();
  await Promise.all([database?.close(), connection?.close()]);
  await server?.stop();
  rmSync(folder, { recursive: true, force: true });
});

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
  const writer = new WanWriter(store, silentLogger);
  const sums = (detailedRows, coarseRows, bytes) => [detailedRows, coarseRows].map((n) => ({ n, bytes }));
  await untilStored(writer, periodsOf("chi1", 0, 10, 30, 300));
  await trimRolledUp(store, atUs(0) + DAY_US);
  expect(await totals("chi1")).toEqual(sums(4, 4, 400));

  while (await rollUp(store, config, atUs(0) + DAY_US));
  await untilStored(writer, periodsOf("chi1", 10, 20));
  expect(await totals("chi1")).toEqual(sums(5, 3, 500));

  await trimRolledUp(store, atUs(0) + DAY_US);
  expect(await totals("chi1")).toEqual(sums(3, 3, 500));
  expect(await store.records.bounds()).toEqual({ first: 2, last: 2 });
});

test("two leaders that both take a period store it once", async () => {
  await Promise.all([1, 2].map(() => untilStored(new WanWriter(store, silentLogger), periodsOf("chi2", 0))));
  expect((await totals("chi2"))[0].bytes).toBe(100);
});

test("an append that was stored, but whose answer was lost, is not stored again", async () => {
  const append = vi.fn(store.records.append).mockImplementationOnce(async (...args) => {
    await store.records.append(...args);
    throw new Error("timeout");
  });
  await untilStored(
    new WanWriter({ ...store, records: { ...store.records, append } }, silentLogger),
    periodsOf("chi3", 0),
  );
  expect(append).toHaveBeenCalled();
  expect((await totals("chi3"))[0].bytes).toBe(100);
});
