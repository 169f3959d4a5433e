// Whole agents, with NATS and the coordinator, on two hosts in two sites.
import { chownSync, mkdirSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { decodeJson } from "../../base/json.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { LedgerPeriod } from "../../events/wan/period.ts";
import { startControlPlane } from "../../simulations/lab/control-plane.ts";
import { openLab } from "../../simulations/lab/lab.ts";
import { queueCounters } from "../../simulations/lab/link.ts";
import { buildRack } from "../../simulations/lab/rack.ts";
import { program, run } from "../../simulations/lab/system.ts";
import { startWorker } from "../../simulations/lab/traffic.ts";
import { waitFor } from "../../simulations/lab/wait.ts";
import { captureDuring, transfer } from "../../simulations/lab/window.fixture.ts";
import { ALICE, BOB, bytesOf } from "./testing/harness.fixture.ts";

const FILE_BYTES = 50_000_000;
const periods = new Map();
let lab;
let plane;
let rack;

beforeAll(async () => {
  lab = openLab();
  const sites = { west: ["10.1.0.0/16", "fd00:1::/32"], east: ["10.1.0.12/32", "fd00:1::12/128"] };
  plane = await startControlPlane(lab, { config: { sites, ledger: { period: "1s" } } });
  plane.client.connection.bus.subscribe(SUBJECTS.allLedgers, ({ data }) => {
    const period = decodeJson(LedgerPeriod, data);
    periods.set(`${period.host} ${period.startUs}`, period);
  });
  rack = buildRack(lab, { name: "rack", hosts: 2, queueBytes: 20_000_000 });
  await plane.startAgents(rack.hosts, () => ({ chrony: "absent", args: ["--clock-error", "1us"] }));
  await reported();
});
afterAll(() => lab?.close());

const periodsOf = (host) => [...periods.values()].filter((period) => period.host === host.name);

/** Waits until both hosts have published all that they counted so far. */
async function reported() {
  const nowUs = Date.now() * 1000 + 60_000;
  await waitFor("both ledgers", () => rack.hosts.every((host) => periodsOf(host).some(({ endUs }) => endUs > nowUs)));
}

test("a copy through a real sshd is charged to its user at both ends", async () => {
  const [west, east] = rack.hosts;
  const path = (name) => join(lab.folder, name);
  for (const key of ["host-key", "user-key"]) run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path(key)]);
  mkdirSync(path("home"));
  chownSync(path("home"), BOB, BOB);
  chownSync(path("user-key"), ALICE, ALICE);
  writeFileSync(path("data"), "");
  truncateSync(path("data"), FILE_BYTES);
  const users = { root: 0, sshd: 54_320, alice: ALICE, bob: BOB };
  const entries = Object.entries(users).map(([name, uid]) => `${name}:*:${uid}:${uid}::${path("home")}:/bin/sh\n`);
  writeFileSync(path("passwd"), entries.join(""));
  const config = [`HostKey ${path("host-key")}`, `AuthorizedKeysFile ${path("user-key.pub")}`, "StrictModes no"];
  writeFileSync(path("sshd_config"), [...config, "PidFile none", "Subsystem sftp internal-sftp", ""].join("\n"));
  // A lab process has mounts of its own, so these users exist for it alone.
  const mounts = `mount -n --bind ${path("passwd")} /etc/passwd; mount -n -t tmpfs -o mode=755 run /run; mkdir /run/sshd`;
  const withUsers = (...command) => ["sh", "-ec", `${mounts}; exec "$@"`, "sh", ...command];

  const sshd = east.spawn(withUsers(program("sshd"), "-D", "-e", "-f", path("sshd_config")), {
    cgroup: "system.slice/ssh.service",
  });
  await sshd.printed(/Server listening on 0\.0\.0\.0/);
  const asAlice = ["setpriv", `--reuid=${ALICE}`, `--regid=${ALICE}`, "--clear-groups"];
  const options = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"].flatMap((option) => ["-o", option]);
  const scp = ["scp", "-F", "/dev/null", "-i", path("user-key"), ...options, path("data"), `bob@${east.address}:copy`];
  const before = queueCounters(east.port).sentBytes;
  await west.spawn(withUsers(...asAlice, ...scp), { cgroup: "slurm/job_9" }).output();
  const wireBytes = queueCounters(east.port).sentBytes - before;
  await reported();

  expect(statSync(path("home/copy")).size).toBe(FILE_BYTES);
  const chargedTo = (host, who) =>
    bytesOf(
      periodsOf(host)
        .flatMap((period) => period.rows)
        .filter((row) => who.test(`${row.user} ${row.program} ${row.task} ${row.remoteSite}`)),
    );
  const sent = chargedTo(west, new RegExp(`^${ALICE} ssh slurm:9 east$`)).egress;
  const received = chargedTo(east, new RegExp(`^${BOB} sshd\\S* systemd:ssh.service west$`)).ingress;
  expect(Math.abs(sent / wireBytes - 1)).toBeLessThan(0.01);
  expect(Math.abs(received / wireBytes - 1)).toBeLessThan(0.01);
});

test("a rack capture counts as cross-site only what went to or came from another site", async () => {
  const [west, east] = rack.hosts;
  const [sender, receiver, neighbour, local] = [west, east, rack.remote, west].map((machine) => startWorker(machine));
  const [eastPort, westPort] = await Promise.all([receiver.receive(), local.receive()]);
  const pattern = { flows: 1, bytes: 100_000, everyMs: 20 };
  const orders = [
    { ...pattern, to: [east.address, east.address6].map((address) => ({ address, port: eastPort })) },
    { ...pattern, to: [{ address: west.address, port: westPort }] },
  ];
  const { report, result: wireBytes } = await captureDuring(plane, rack, async () => {
    const before = queueCounters(east.port).sentBytes;
    await transfer([sender, neighbour], [receiver, local], orders);
    return queueCounters(east.port).sentBytes - before;
  });

  const [atWest, atEast] = rack.hosts.map(({ name }) => report.ports.find(({ host }) => host === name));
  expect(Math.abs(atWest.totals.egressCrossSiteBytes / wireBytes - 1)).toBeLessThan(0.01);
  expect(Math.abs(atEast.totals.ingressCrossSiteBytes / wireBytes - 1)).toBeLessThan(0.01);
  expect(atEast.series.ingressCrossSiteBytes.reduce((a, b) => a + b)).toBe(atEast.totals.ingressCrossSiteBytes);
  // All that west got from another site is east's acknowledgements.
  const { receivedBytes } = await local.totals();
  expect(receivedBytes).toBeGreaterThan(0);
  expect(atWest.totals.ingressBytes - atWest.totals.ingressCrossSiteBytes).toBeGreaterThan(receivedBytes);
  expect(Math.abs(atWest.totals.ingressCrossSiteBytes / atEast.totals.egressCrossSiteBytes - 1)).toBeLessThan(0.02);
});
