import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../../base/package.ts";
import { assertNear, buildTraffic, PEER, startRig } from "../../../bpf/testing/rig.fixture.ts";
import { LedgerPeriod } from "../../../events/wan/period.ts";
import { makeCgroup } from "../../../simulations/lab/cgroup.ts";
import { measured, sum } from "../../../simulations/lab/figures.fixture.ts";
import { waitFor } from "../../../simulations/lab/wait.ts";

/** The rig's host is in `here`, and its peer in `there` by a longer prefix. */
export const HERE = { name: "here", prefixes: ["10.9.0.0/16", "fd09::/32"] };
export const THERE = { name: "there", prefixes: [`${PEER.v4}/32`, `${PEER.v6}/128`] };
export const ON = { sites: [HERE, THERE], ledger: { periodUs: 1_000_000 } };
export const PYTHON = "/usr/bin/python3";
/** No machine names these. */
export const [ALICE, BOB] = [54_321, 54_322];

export const as = (uid: number, command: string) => `setpriv --reuid ${uid} --regid ${uid} --clear-groups ${command}`;
export const exchange = (address = PEER.v4, how = "") => `traffic tcp ${address} ${PEER.port} 2000000 3000000 ${how}`;
export const udp = (bytes, times, address = PEER.v4) => `traffic udp ${address} ${PEER.port} ${bytes} ${times}`;
export const ownedBy = (rows, who: string) => rows.filter((row) => whoOf(row) === who);
export const whoOf = ({ user, program, task }) => `${user} ${program} ${task}`;

export function bytesOf(rows) {
  const going = (direction) => sum(rows.filter((row) => row.direction === direction).map((row) => row.bytes));
  return { ingress: going("ingress"), egress: going("egress") };
}

export function assertBoth(rows, wire, share) {
  assertNear(bytesOf(rows).ingress, wire.ingress, share);
  assertNear(bytesOf(rows).egress, wire.egress, share);
}

/** Runs a script on the rig's host without holding up the test's own process. */
export async function runOnHost(rig, script: string) {
  const child = await rig.host.start(`echo; ${script}`);
  child.stdout.resume();
  assert.equal(child.exitCode ?? (await once(child, "exit"))[0], 0, script);
}

/** The qdiscs' own count of what passes while `act` runs. */
export async function onWire(rig, act) {
  const before = rig.wireBytes();
  await act();
  const after = rig.wireBytes();
  return { ingress: after.ingress - before.ingress, egress: after.egress - before.egress };
}

function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-ledger-"));
  chmodSync(folder, 0o777);
  return folder;
}

export async function openRig() {
  const folder = scratchFolder();
  buildTraffic(folder);
  const rig = await startRig(folder);
  // Neighbour discovery would cross between the sites at times of its own, and spoil exact totals.
  [rig.host, rig.peer].forEach((side, n, sides) => {
    const [{ address }] = JSON.parse(sides[1 - n].sh("ip -j link show eth0"));
    side.ip(`neighbour replace fd09::${2 - n} lladdr ${address} dev eth0 nud permanent`);
  });
  return {
    ...rig,
    folder,
    /** As `inCgroup`, but the command takes the shell's place. */
    execIn: (path: string, command: string) => rig.inCgroup(path, command).slice(1, -1),
    close() {
      rig.stop();
      rmSync(folder, { recursive: true });
    },
  };
}

/** The programs on the host's eth0 and on a cgroup's packet hooks. */
export function attachedCount(rig, cgroup: string): number {
  const filters = rig.host.sh("tc filter show dev eth0 ingress; tc filter show dev eth0 egress").match(/ handle /g);
  return Number(rig.host.sh(`traffic attached eth0 ${cgroup}`)) + (filters?.length ?? 0);
}

/**
 * Options for a ledger that is not root, and has only the three capabilities. Node and the checkout may be in a home
 * that it cannot enter, so it gets mounts of its own for them.
 */
export function limited(rig) {
  const [node, root] = [join(rig.folder, "node"), join(rig.folder, "checkout")];
  const mounts = 'touch "$2"; mkdir -p "$4"; mount -n --bind "$1" "$2"; mount -n --rbind "$3" "$4"; shift 4; exec "$@"';
  const user = [
    ...["unshare", "--mount", "sh", "-ec", mounts, "sh", process.execPath, node, PACKAGE_ROOT, root],
    ...["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"],
    ...["--inh-caps", "--ambient-caps"].map((set) => `${set}=-all,+bpf,+net_admin,+perfmon`),
  ];
  return { user, node, root };
}

/** Starts a ledger on the rig's host. `user` goes before its command. */
export function startLedger(
  rig,
  folder: string,
  { user = [], node = process.execPath, root = PACKAGE_ROOT, cgroupRoot = rig.cgroup, interfaces = ["eth0"] } = {},
) {
  const script = join(root, "agent/wan/testing/ledger-process.fixture.mjs");
  const command = [...rig.host.enter.slice(1), ...user, node, script, cgroupRoot, folder, ...interfaces];
  const child = spawn("nsenter", command, { stdio: ["ignore", "inherit", "inherit", "ipc"] });
  const ended = once(child, "close");
  const periods = new Map();
  const logs = [];
  const link = { confirms: true };
  child.on("message", ({ period, logged }) => {
    if (logged) logs.push(logged);
    if (!period) return;
    periods.set(period.startUs, LedgerPeriod.parse(period));
    if (link.confirms) child.send(["confirm", period.startUs], () => {});
  });

  /** Waits for a state, and fails on any warning. */
  const until = (what, look) =>
    waitFor(what, () => {
      assert.equal(child.exitCode, null);
      assert.deepEqual(
        logs.filter((entry) => entry.error),
        [],
      );
      return look();
    });

  /** Sends settings, and waits until the ledger has logged a change. */
  async function configure(settings) {
    const before = logs.length;
    child.send(["configure", settings]);
    await until("the settings to be taken up", () => logs.length > before);
    return logs.at(-1).message;
  }

  /** Waits until all that was counted so far has been published. */
  async function settle() {
    const nowUs = Date.now() * 1000;
    await until("a period to end", () => [...periods.values()].some(({ endUs }) => endUs > nowUs + 60_000));
  }

  return {
    ...{ child, periods, logs, link, until, configure, settle },
    /** All that it has published. */
    all(key: "rows" | "ports" | "candidates") {
      return [...periods.values()].flatMap((period) => period[key]);
    },
    async stop() {
      child.send(["stop"]);
      await ended;
    },
    kill: () => child.kill("SIGKILL") && ended,
  };
}

/** Runs `act` with a ledger of its own, which ends with it. */
export async function withLedger(rig, options, act) {
  const folder = scratchFolder();
  const ledger = startLedger(rig, folder, options);
  try {
    return await act(ledger, folder);
  } finally {
    await ledger.kill();
    rmSync(folder, { recursive: true });
  }
}

/** What a new ledger counts while `act` runs, and what the qdiscs saw meanwhile. */
export function count(rig, act, options = {}) {
  return withLedger(rig, options, async (ledger) => {
    assert.equal(await ledger.configure(ON), "the ledger is counting");
    const wire = await onWire(rig, () => act(ledger));
    await ledger.stop();
    return { rows: ledger.all("rows"), ports: ledger.all("ports"), candidates: ledger.all("candidates"), wire };
  });
}

/** One owner has all but a hundredth of the qdiscs' bytes, and the ports' totals agree with them. */
export function assertCharged({ rows, ports, wire }, who: string) {
  const own = ownedBy(rows, who);
  assert.ok(own.length > 0, `${who} is not among ${JSON.stringify(rows)}`);
  for (const counted of [own, rows, ports]) assertBoth(counted, wire, 0.01);
}

/** 5,000 cgroups come and go beside 5,000 idle ones. Under 1% of their bytes go to the root, and none to the wrong one. */
export async function expectChurnNamed(rig, { lifeUs = 500, ...options } = {}) {
  const cgroupRoot = makeCgroup(join(rig.cgroup, "churn"));
  for (let n = 0; n < 5000; n++) makeCgroup(join(cgroupRoot, `idle-${n}.service`));
  const churn = `traffic churn ${PEER.v4} ${PEER.port} ${cgroupRoot} 5000 ${lifeUs}`;
  const { rows } = await count(rig, () => runOnHost(rig, churn), { cgroupRoot, ...options });
  const egress = (wanted) => bytesOf(rows.filter(({ task }) => wanted.test(task))).egress;
  measured("share of 5,000 short-lived cgroups' bytes that go to cgroup:/", egress(/^cgroup:\/$/) / 5e6);
  assert.equal(egress(/./), 5e6);
  assert.ok(egress(/^cgroup:\/$/) < 50_000);
  const named = rows.filter(({ task }) => /run-\d+/.test(task));
  assert.ok(named.length > 1000);
  assert.deepEqual(
    named.filter(({ bytes }) => bytes !== 1000),
    [],
  );
}
