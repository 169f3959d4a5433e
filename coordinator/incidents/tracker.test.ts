import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { formatTime } from "../../base/units.ts";
import { readConfig } from "../../config/file.ts";
import { digestReport } from "../../correlator/fleet/digest.ts";
import { summarise } from "../../events/reports/report.ts";
import { publishReport } from "../../simulations/synthetic/publish.ts";
import { until } from "../../testing/rack.fixture.ts";
import { host, reportOf, wave } from "../../testing/sets.fixture.ts";
import { openConnection } from "../../transport/connection.ts";
import { startLocalServer } from "../../transport/local-server.ts";
import { openStore } from "../../transport/streams.ts";
import { openDatabase } from "../read-model/database.ts";
import { project } from "../read-model/projection.ts";
import { reportIndex } from "../read-model/report-index.ts";
import { reportProjector } from "../read-model/reports.ts";
import { openIncidentStreams } from "./incidents.ts";
import { incidentProjector } from "./tables.ts";
import { trackIncidents } from "./tracker.ts";

test("two coordinators that both believe that they lead, and lose acknowledgements, store each event once", async () => {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-test-"));
  const server = await startLocalServer({ storeDir: join(folder, "nats") });
  const connection = await openConnection({ server: server.url }, "test");
  const stops = [() => rmSync(folder, { recursive: true }), () => server.stop(), () => connection.close()];
  onTestFinished(async () => {
    for (const stop of stops.reverse()) await stop();
  });
  const config = { ...readConfig(undefined), incidents: { closeAfter: 1e6 } };
  const [store, [stream]] = await Promise.all([openStore(connection, config), openIncidentStreams(connection, config)]);
  const racks = ["a", "b", "c", "d"];
  const report = reportOf([host("h", { ingress: wave(20, []) })]);
  const nowUs = systemClock.nowUs();
  const start = formatTime(nowUs - 60e6);
  const cause = { kind: "trigger", trigger: "loss", host: "h", at: start };
  // The clock stands still, so this one stays too fresh to open: its senders may yet change its finding.
  for (const rack of ["fresh", ...racks]) {
    await publishReport(
      store.reports,
      { ...summarise(report), captureId: rack, rack, start, cause },
      digestReport(report),
      rack === "fresh" ? nowUs - 1e6 : undefined,
    );
  }

  // Neither writes until both have decided to.
  const waiting = [];
  let appends = 0;
  async function append(...what) {
    if (waiting.length < 2) await new Promise((go) => waiting.push(go) === 2 && waiting.map((each) => each()));
    const seq = await stream.append(...what);
    return ++appends % 3 === 0 ? Promise.reject(new Error("timeout")) : seq;
  }
  const hurried = { ...systemClock, nowUs: () => nowUs, after: (ms, run) => systemClock.after(ms / 20, run) };
  for (const name of ["one", "two"]) {
    const database = await openDatabase(join(folder, name), silentLogger);
    const services = { clock: systemClock, log: silentLogger, config: () => config, store };
    const reports = project(database, store.reports, reportProjector(expect.fail), services);
    const projection = project(database, stream, incidentProjector(expect.fail), services);
    const sources = { events: { ...stream, append }, projection, index: reportIndex(database, reports) };
    stops.push(database.close, reports.stop, projection.stop, trackIncidents({ ...services, clock: hurried }, sources));
  }

  const stored = [];
  stops.push(stream.follow(1, ({ data }) => void stored.push(JSON.parse(Buffer.from(data)))));
  await until(() =>
    expect(new Set(stored.flatMap(({ data }) => (data.open ? [] : data.rack))).size).toBe(racks.length),
  );
  expect(stored.map(({ data }) => `${data.rack} ${data.open}`).sort()).toEqual(
    racks.flatMap((rack) => [`${rack} false`, `${rack} true`]),
  );
});
