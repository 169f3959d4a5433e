// What a newer release stored is kept and named, as after a rollback.
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { encodeJson } from "../base/json.ts";
import { readConfig } from "../config/file.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { startRig, until } from "../testing/rack.fixture.ts";
import { SITES } from "../testing/wan.fixture.ts";
import { openStore } from "../transport/streams.ts";
import { loadReplica } from "./log/replica.ts";
import { openWanStreams } from "./wan/store.ts";

const NAMED = { status: 1, stderr: expect.stringMatching(/in format 9.*Upgrade/s) };

test("a newer report and a newer batch of the ledger are named, and captures go on", async () => {
  const rig = await startRig(SITES);
  onTestFinished(() => rig.stop());
  const { connection } = rig.client;
  const { reports } = await openStore(connection, readConfig(undefined));
  const { records } = await openWanStreams(connection, readConfig(undefined));
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  rig.client.subscribeReports(() => {});
  await reports.append(
    SUBJECTS.reports("r1"),
    encodeJson({ type: "rackscope.report.v9", id: "c9:1", subject: "r1" }),
    {},
  );
  await records.append(SUBJECTS.wanRecords, gzipSync(encodeJson({ version: 9 })), {});
  expect(await rig.run("show", "c9")).toMatchObject(NAMED);
  for (const command of ["captures", "fleet"])
    expect((await rig.run(command)).stderr).toContain("newer release has reported 1 capture");
  expect(await rig.run("wan")).toMatchObject(NAMED);
  await until(() => expect(warn).toHaveBeenCalledWith(expect.stringContaining("format 9"), expect.anything()));
  await rig.addHost("h1", "r1");
  expect((await rig.client.capture({ rack: "r1", buckets: 20 })).status).toBe("complete");
  expect(await rig.client.captures()).toHaveLength(1);
  expect((await records.bounds()).first).toBe(1);
  const health = await fetch(new URL("/healthz", await rig.httpUrl()));
  expect([health.status, await health.text()]).toEqual([503, expect.stringMatching(/read model.*format 9/)]);
});

test("a newer log entry or snapshot stops a coordinator", async () => {
  const stream = (data) => ({ bounds: async () => ({ first: 1, last: 1 }), get: async () => ({ data }) });
  const entry = { format: 1, atUs: 1, writer: "w", snapshot: { seq: 1, parts: [1] }, events: [] };
  const snapshots = stream(gzipSync(encodeJson({ format: 9 })));
  for (const format of [1, 9]) {
    const store = { log: stream(encodeJson({ ...entry, format })), snapshots };
    await expect(loadReplica({ store })).rejects.toMatchObject({ name: "UnreadableLogError", code: "newer-format" });
  }
});
