// The switch's own counters, from a real snmpd, against the datagrams that were sent and never came.
// With SWITCH_CACHED=1 snmpd keeps its cache, and the coordinator is not told of it. That takes a few minutes.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseTimeUs } from "../../base/units.ts";
import { renderReport } from "../../formats/terminal.ts";
import { LEAD_MS, startControlPlane } from "./control-plane.ts";
import { measured, portOf } from "./figures.fixture.ts";
import { openLab } from "./lab.ts";
import { queueCounters } from "./link.ts";
import { buildRack } from "./rack.ts";
import { serveCounters } from "./switch-snmpd.ts";
import { systemdService } from "./tasks.ts";
import { startWorkload } from "./traffic.ts";
import { waitFor } from "./wait.ts";

const CACHED = process.env.SWITCH_CACHED === "1";
const TIMEOUT_MS = CACHED ? 400_000 : 60_000;
const DATAGRAM_BYTES = 1400;
const DATAGRAMS = 1000;
/** The first that the control plane gives out. */
const SWITCH_ADDRESS = "192.168.100.11";

const lab = openLab();
afterAll(() => lab.close());

let plane, snmpd, flooded, quiet, video, live;
const counted = ({ captureId }) =>
  waitFor(
    "the switch's counts",
    async () => {
      const report = await plane.client.report(captureId, { series: true });
      return !report.ports.some(({ switchSide }) => switchSide.pending) && report;
    },
    TIMEOUT_MS,
  );

beforeAll(async () => {
  const rack = buildRack(lab, { name: "r1", hosts: 2, linkBitsPerSecond: 20e6, queueBytes: 200_000 });
  [flooded, quiet] = rack.hosts;
  const file = join(rack.switch.folder, "community");
  writeFileSync(file, "lab");
  const r1 = {
    snmp: { address: SWITCH_ADDRESS, community: { file } },
    ports: Object.fromEntries(rack.hosts.map(({ name, port }) => [name, port.name])),
    ...(!CACHED && { poll: "1s", refresh: "0s" }),
  };
  const pattern = { task: systemdService("video"), hosts: [flooded], from: rack.remote, protocol: "udp", bytes: 0 };
  [plane, snmpd, video] = await Promise.all([
    startControlPlane(lab, { config: { switches: { r1 }, recorder: {} } }),
    serveCounters(rack, "lab", CACHED),
    startWorkload(pattern),
  ]);
  expect(plane.attach(rack.switch)).toBe(SWITCH_ADDRESS);
  await plane.startAgents(rack.hosts);
});

test("a UDP burst that overflows a port is confirmed with the switch's count, and a quiet port has no finding", {
  timeout: TIMEOUT_MS,
}, async () => {
  const startMs = Date.now() + 2 * LEAD_MS;
  const capture = plane.client.capture({ rack: "r1", startUs: startMs * 1000, buckets: 1000 });
  await waitFor("the window", () => Date.now() > startMs + 100);
  await video.burst(DATAGRAMS * DATAGRAM_BYTES);
  live = await counted(await capture);
  if (CACHED) console.log(renderReport(live, { columns: 120, colour: false }));

  const neverCame = DATAGRAMS - (await video.receivers[0].totals()).receivedBytes / DATAGRAM_BYTES;
  const { counts } = portOf(live, flooded).switchSide;
  measured("datagrams that never came", neverCame);
  measured("the switch's discards in the report", counts.outDiscards);
  expect(neverCame).toBeGreaterThan(100);
  expect(counts.outDiscards).toBe(queueCounters(flooded.port).droppedPackets);
  // The full queue may also turn away a neighbour discovery or two.
  expect(Math.abs(counts.outDiscards - neverCame)).toBeLessThanOrEqual(3);
  expect(parseTimeUs(counts.from)).toBeLessThan(startMs * 1000);
  expect(parseTimeUs(counts.to)).toBeGreaterThan((startMs + 1000) * 1000);
  expect(portOf(live, flooded).loss).toBeNull();
  expect(portOf(live, quiet).switchSide).toMatchObject({ port: "port2", counts: { outDiscards: 0, inErrors: 0 } });
  expect(live.findings).toMatchObject([
    {
      kind: "switch-drops",
      severity: "critical",
      strength: "confirmed",
      hosts: [flooded.name],
      victim: "systemd:video.service",
      evidence: { switchDiscards: counts.outDiscards },
    },
  ]);
});

test("a switch that has gone silent delays no report, and still speaks for the past", {
  timeout: TIMEOUT_MS,
}, async () => {
  snmpd.child.kill("SIGSTOP");
  const past = await plane.client.capture({ rack: "r1", startUs: parseTimeUs(live.start), buckets: 1000 });
  expect(past).toMatchObject({ revision: 1, findings: [{ kind: "switch-drops", strength: "confirmed" }] });
  expect(portOf(past, flooded).switchSide).toEqual(portOf(live, flooded).switchSide);

  const first = await plane.client.capture({ rack: "r1", buckets: 100 });
  expect(first).toMatchObject({ revision: 1, ports: [{ switchSide: { pending: true } }, {}] });
  snmpd.child.kill("SIGCONT");
  if (CACHED) await video.burst(DATAGRAM_BYTES);
  expect(await counted(first)).toMatchObject({
    revision: 2,
    ports: [{ switchSide: { counts: { outDiscards: 0 } } }, { switchSide: { counts: { outDiscards: 0 } } }],
    findings: [],
  });
});
