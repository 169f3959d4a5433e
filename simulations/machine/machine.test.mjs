// A real QEMU guest's traffic, against the switch's own count. Its host's agent has only the three capabilities.
import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hostFlags, LEAD_MS, startControlPlane, untilRecorded } from "../lab/control-plane.ts";
import { expectComplete, measured, sum } from "../lab/figures.fixture.ts";
import { openLab } from "../lab/lab.ts";
import { queueCounters } from "../lab/link.ts";
import { buildRack } from "../lab/rack.ts";
import { RACKSCOPE } from "../lab/system.ts";
import { waitFor } from "../lab/wait.ts";
import { ADDRESSES, addTaps, BUSYBOX, bootMachine, QEMU_UID } from "./machine.fixture.ts";

const TASK = "machine:web-1";
const FILE_BYTES = 5_000_000;
/** These leave room for a guest that is emulated on a busy machine. */
const [WINDOW_MS, AHEAD_MS] = [20_000, 10_000];
const LIMITED = ["setpriv", "--bounding-set=-all,+bpf,+net_admin,+perfmon", ...RACKSCOPE];
const CLOCK = ["--clock-error", "1us"];

const lab = openLab();
afterAll(() => lab.close());
let plane, rack, host, neighbour, inGuest;

beforeAll(async () => {
  rack = buildRack(lab, { name: "r1", hosts: 2 });
  [host, neighbour] = rack.hosts;
  const sites = { here: ["10.1.0.0/16"], near: [`${neighbour.address}/32`], far: [`${rack.remote.address}/32`] };
  plane = await startControlPlane(lab, { config: { sites, ledger: { period: "1s" }, recorder: {} } });
  addTaps(rack, host);
  await plane.startAgents(rack.hosts, () => ({ chrony: "absent", args: CLOCK, rackscope: LIMITED }));
  writeFileSync(join(lab.folder, "file"), "");
  truncateSync(join(lab.folder, "file"), FILE_BYTES);
  for (const server of [neighbour, rack.remote]) server.spawn([BUSYBOX, "httpd", "-f", "-h", lab.folder]);
  // The agent is running already, so it has to notice the machine.
  inGuest = await bootMachine(host);
  await untilRecorded(plane, [rack.name]);
});

const until = (ms) => waitFor("the time", () => Date.now() > ms);

/** Runs `act` within a window that is sampled three ways: by the agents, by their recorders, and by `sample`. */
async function during(act, ...sampleFlags) {
  const startMs = 1000 * Math.ceil((Date.now() + AHEAD_MS) / 1000);
  // A recording has no such grid, so the agents sample it beside theirs.
  const window = { rack: rack.name, startUs: startMs * 1000, intervalUs: 2500, buckets: WINDOW_MS / 2.5 };
  const at = ["--at", new Date(startMs).toISOString(), "--interval", "10ms", "--json"];
  const alone = host.spawn([...LIMITED, "sample", ...hostFlags(host), ...CLOCK, ...at, ...sampleFlags]);
  await until(startMs - LEAD_MS);
  const { captureId } = await plane.client.requestCapture(window);
  await until(startMs);
  const before = queueCounters(host.port).sentBytes;
  await act();
  const wireBytes = queueCounters(host.port).sentBytes - before;
  expect(Date.now() - startMs, "the traffic outlasted the window").toBeLessThan(WINDOW_MS);
  const reports = {
    capture: await plane.client.waitForReport(captureId),
    sample: JSON.parse(await alone.output()),
    recorder: await plane.client.capture({ ...window, intervalUs: 4000, buckets: WINDOW_MS / 4 }),
  };
  Object.values(reports).forEach(expectComplete);
  return { reports, wireBytes, startMs };
}

const download = (server) => async () =>
  expect(Number(await inGuest(`wget -q -O - http://${server.address}/file | wc -c`))).toBe(FILE_BYTES);

describe.each(["bridged", "routed"])("a download through a %s tap", (how) => {
  test("is charged to its machine in a capture, by `sample`, in the recorder and in `wan`", async () => {
    const { reports, wireBytes, startMs } = await during(download(how === "bridged" ? neighbour : rack.remote));
    const charged = Object.entries(reports).map(([where, { tasks }]) => [
      where,
      tasks.find(({ task }) => task === TASK)?.ingressBytes,
    ]);
    const range = { sinceUs: startMs * 1000, untilUs: (startMs + WINDOW_MS) * 1000 };
    const query = { by: ["user", "program", "task"], host: host.name, toSite: "here", ...range };
    const rows = await waitFor("the ledger's periods", async () => {
      const { rows } = await plane.client.wan("usage", query, 30_000);
      return sum(rows.map(({ bytes }) => bytes)) > 0.999 * wireBytes && rows;
    });
    expect(rows[0]).toMatchObject({ user: `${QEMU_UID}`, program: "qemu-system-x86_64", task: TASK });
    for (const [where, bytes] of [...charged, ["wan", rows[0].bytes]]) {
      measured(`${how}, ${where}: the machine's share of the switch's ${wireBytes} B`, bytes / wireBytes);
      expect(bytes / wireBytes, where).toBeGreaterThan(0.98);
      expect(bytes / wireBytes, where).toBeLessThan(1.001);
    }
  });
});

test("a guest that sends is named at the receiver, and with --no-taps it has no owner", async () => {
  await inGuest(`truncate -s ${FILE_BYTES} /tmp/file; httpd -h /tmp`);
  const fetch = [BUSYBOX, "wget", "-q", "-O", "/dev/null", `http://${ADDRESSES.bridged}/file`];
  const { reports } = await during(() => neighbour.spawn(fetch, { cgroup: "fetch.service" }).output(), "--no-taps");
  for (const { tasks } of [reports.capture, reports.recorder]) {
    const [sender] = tasks.find(({ task }) => task === "systemd:fetch.service").peers;
    expect(sender).toMatchObject({ address: ADDRESSES.bridged, host: host.name, task: TASK });
  }
  expect(reports.sample.tasks.map(({ task }) => task)).toEqual(["unattributed"]);
});

test("doctor says whose each tap is", async () => {
  const doctor = host.spawn([
    ...LIMITED,
    "doctor",
    "--as-me",
    "--server",
    plane.innerUrl,
    ...hostFlags(host),
    ...CLOCK,
  ]);
  expect(await doctor.output()).toMatch(new RegExp(`vnet0 to ${TASK},\\s+vnet1 to ${TASK}`));
});
