// Real traffic between two namespaces, against the qdiscs' own counts.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { PATHS } from "../../bpf/testing/owner-cases.fixture.ts";
import { PEER } from "../../bpf/testing/rig.fixture.ts";
import { attached } from "../../bpf/testing/safety-cases.fixture.ts";
import { addGuest } from "../../bpf/testing/tap-cases.fixture.ts";
import { makeCgroup } from "../../simulations/lab/cgroup.ts";
import { sum } from "../../simulations/lab/figures.fixture.ts";
import { program } from "../../simulations/lab/system.ts";
import {
  ALICE,
  as,
  assertBoth,
  assertCharged,
  BOB,
  bytesOf,
  count,
  exchange,
  expectChurnNamed,
  limited,
  onWire,
  openRig,
  ownedBy,
  PYTHON,
  runOnHost,
  udp,
  whoOf,
} from "./testing/harness.fixture.ts";

const CONTAINER = "c0ffee".padEnd(64, "0");
/** Connects, and at each line of input moves on: first it exchanges 5 MB, and then it exits. */
const CLIENT = `import socket, struct, sys
s = socket.create_connection(("${PEER.v4}", ${PEER.port}))
print("ready", flush=True)
sys.stdin.readline()
s.sendall(struct.pack("q", 3000000) + bytes(2000000))
print("sent", flush=True)
sys.stdin.readline()
s.shutdown(socket.SHUT_WR)
while s.recv(1 << 16): pass
`;

let rig;
beforeAll(async () => {
  rig = await openRig();
  writeFileSync(join(rig.folder, "sync.py"), CLIENT);
});
afterAll(() => rig?.close());

const client = () => `${PYTHON} -B ${join(rig.folder, "sync.py")} --token hunter2`;

/** Takes a started client through its exchange, and keeps it alive until the ledger has looked at it. */
async function finish(started, ledger) {
  started.stdin.write("\n");
  await once(started.stdout, "data");
  await ledger.settle();
  started.stdin.end("\n");
  await once(started, "close");
}

/** Gives the network namespace of `pid` the address 172.N.0.2, and masquerades it. */
function addNat(pid, n) {
  rig.host.sh(`ip link add nat${n} type veth peer name eth0 netns ${pid}
    ip addr add 172.${n}.0.1/24 dev nat${n}; ip link set nat${n} up
    nsenter --net=/proc/${pid}/ns/net sh -ec 'ip addr add 172.${n}.0.2/24 dev eth0; ip link set eth0 up
      ip route add default via 172.${n}.0.1'
    echo 1 > /proc/sys/net/ipv4/ip_forward
    nft 'table ip nat${n} { chain out { type nat hook postrouting priority 100; ip saddr 172.${n}.0.2 masquerade; }; }'`);
}

/** ALICE must be able to open /dev/net/tun, which not every machine allows, so the relay gets one of its own. */
function addRelay(pid) {
  const tun = "mount -n -t tmpfs tun /dev/net; mknod -m 666 /dev/net/tun c 10 200";
  const relay = as(ALICE, `${program("slirp4netns")} --configure --ready-fd 3 --exit-fd 4 ${pid} tap0`);
  return rig.host.start(
    rig.execIn("relay.scope", `unshare --mount sh -ec '${tun}; exec ${relay} 3>&1 4<&0 >/dev/null 2>&1'`),
  );
}

/** Starts ALICE's container, whose root she is. It runs `command` once `connect` has given it a network. */
async function startRootless(command, connect) {
  const unshare = `unshare --user --map-root-user --net sh -c 'echo; read _; exec ${command}'`;
  const container = await rig.host.start(rig.execIn(`libpod-${CONTAINER}.scope`, as(ALICE, unshare)));
  await connect(container.pid);
  container.stdin.write("\n");
  await once(container.stdout, "data");
  return container;
}

describe("owners", () => {
  test.each(Object.keys(PATHS))("a pod is charged once, with %s", async (name) => {
    const send = await PATHS[name](rig);
    send();
    const { rows, wire } = await count(rig, send);
    const own = rows.filter(({ task }) => task === "cgroup:/pod");
    expect(rows.filter(({ task }) => !["cgroup:/pod", "unattributed"].includes(task))).toEqual([]);
    assertBoth(own, wire, 0.001);
  });

  test("a guest is charged to the machine that holds its tap, and not to the daemon that opened it", async () => {
    const guest = await addGuest(rig, "routed", "system.slice/libvirtd.service");
    onTestFinished(guest.stop);
    const scope = makeCgroup(join(rig.cgroup, "machine.slice/machine-qemu\\x2d1\\x2dweb.scope/libvirt/emulator"));
    writeFileSync(join(scope, "cgroup.procs"), `${guest.machine.pid}`);
    const counted = await count(rig, async (ledger) => {
      await ledger.until("the tap to be followed", () => attached(rig, guest.device, "/") === 2);
      guest.sh(exchange());
    });
    assertCharged(counted, "root traffic machine:web");
  });

  test("5,000 short-lived cgroups beside 5,000 idle ones keep their names", async () => {
    await expectChurnNamed(rig);
  });

  test("TCP and UDP, over IPv4 and IPv6, are charged in wire bytes", async () => {
    const kinds = {
      tcp4: exchange(),
      tcp6: exchange(PEER.v6, "sendfile"),
      small: udp(20, 1000),
      fragments4: udp(8000, 50),
      fragments6: udp(8000, 50, PEER.v6),
    };
    const truths = new Map();
    const { rows, ports, wire } = await count(rig, async () => {
      for (const [kind, command] of Object.entries(kinds)) {
        const send = () => runOnHost(rig, rig.inCgroup(`${kind}.service`, as(ALICE, command)));
        truths.set(`${ALICE} traffic systemd:${kind}.service`, await onWire(rig, send));
      }
    });
    expect(new Set(rows.map(whoOf))).toEqual(new Set(truths.keys()));
    expect(new Set([...rows, ...ports].map((row) => row.remoteSite))).toEqual(new Set(["there"]));
    for (const [who, truth] of truths) assertBoth(ownedBy(rows, who), truth, 0.01);
    assertBoth(ports, wire, 0.002);
  });

  test("the brief connections of a listener that is older than the ledger are charged to its holder", async () => {
    const server = await rig.host.start(rig.execIn("old.service", as(BOB, "traffic serve 6001")));
    const { rows } = await count(rig, async (ledger) => {
      rig.peer.sh("for bytes in 20000 500000 500000; do traffic tcp 10.9.0.1 6001 1000 $bytes; done");
      await ledger.settle();
    });
    server.stdin.end();
    expect(new Set(rows.map(whoOf))).toEqual(new Set([`${BOB} traffic systemd:old.service`]));
    expect(bytesOf(rows).egress).toBeGreaterThan(1_020_000);
  });

  test("a thousand 10 ms processes are all charged to their user and program", async () => {
    const batch = as(ALICE, `xargs -P 16 -n 1 sh -c 'sleep 0.01; exec ${udp(958, 3)}'`);
    const { rows, ports } = await count(rig, () =>
      runOnHost(rig, `seq 1000 | ${rig.inCgroup("batch.service", batch)}`),
    );
    expect(new Set(rows.map(whoOf))).toEqual(new Set([`${ALICE} traffic systemd:batch.service`]));
    expect(bytesOf(rows)).toEqual({ ingress: 3_000_000, egress: 3_000_000 });
    expect(bytesOf(ports)).toEqual(bytesOf(rows));
    expect(sum(ports.map((port) => port.packets))).toBe(6000);
  });

  test("an interpreter shows with its script, and with no other argument", async () => {
    const job = rig.execIn("system.slice/slurmstepd.scope/job_31/step_0", as(BOB, client()));
    const counted = await count(rig, async (ledger) => finish(await rig.host.start(job), ledger));
    assertCharged(counted, `${BOB} python3 sync.py slurm:31`);
  });

  test("a connection that is older than the ledger is charged to its holder", async () => {
    const old = await rig.host.start(rig.execIn("old.scope", as(BOB, client())));
    assertCharged(await count(rig, (ledger) => finish(old, ledger)), `${BOB} python3 sync.py systemd:old.scope`);
  });

  test("a socket that root hands to a user in another cgroup is charged to that user", async () => {
    const script = join(rig.folder, "hand-over.py");
    const session = rig.execIn(`user.slice/user-${BOB}.slice/session-1.scope`, "");
    const handOver = `import os
if os.fork():
    os.wait()
    sys.exit()
open("${/> (\S+);/.exec(session)[1]}", "w").write("0")
os.setuid(${BOB})
print(`;
    writeFileSync(script, CLIENT.replace("print(", handOver));
    const daemon = rig.execIn("daemon.service", `${PYTHON} ${script}`);
    const counted = await count(rig, async (ledger) => finish(await rig.host.start(daemon), ledger));
    const who = `${BOB} python3 hand-over.py user:${BOB}`;
    const rest = bytesOf(counted.rows.filter((row) => whoOf(row) !== who));
    expect(rest.ingress + rest.egress).toBeLessThanOrEqual(32 * 1024);
    assertBoth(counted.rows, counted.wire, 0.01);
  });

  test("the kernel's NFS traffic comes with the host's tasks as candidates", async () => {
    // This kernel may have no NFS. Its sockets are known by their port, and by being in the root cgroup.
    await rig.peer.start("exec traffic serve 2049");
    const job = await rig.host.start(rig.execIn("slurm/job_7", as(ALICE, "sh -c 'echo; read _'")));
    const counted = await count(rig, () =>
      runOnHost(rig, rig.inCgroup("", `traffic tcp ${PEER.v4} 2049 900000 900000`)),
    );
    job.stdin.end();
    assertCharged(counted, "kernel kernel kernel:nfs");
    expect(counted.candidates[0]).toEqual({ task: "slurm:7", user: `${ALICE}` });
  });

  test("forwarded traffic is in the port's total, and in no row", async () => {
    const guest = await rig.addNamespace();
    addNat(guest.pid, 17);
    const { rows, ports, wire } = await count(rig, () => guest.sh(exchange()));
    expect(rows).toEqual([]);
    assertBoth(ports, wire, 0.002);
  });
});

describe("containers", () => {
  const who = `${ALICE} python3 sync.py container:${CONTAINER}`;

  test("a rootless one behind NAT is charged to its user on the host", async () => {
    const act = async (ledger) => finish(await startRootless(client(), (pid) => addNat(pid, 18)), ledger);
    assertCharged(await count(rig, act), who);
  });

  test("so is its old socket, with only three capabilities", async () => {
    const old = await startRootless(client(), (pid) => addNat(pid, 19));
    const counted = await count(rig, (ledger) => finish(old, ledger), limited(rig));
    assertCharged(counted, `${ALICE} unknown container:${CONTAINER}`);
  });

  test("one behind slirp4netns is counted once, under its own program", async () => {
    assertCharged(await count(rig, async (ledger) => finish(await startRootless(client(), addRelay), ledger)), who);
  });

  test("so is its old connection", async () => {
    const old = await startRootless(client(), addRelay);
    assertCharged(await count(rig, (ledger) => finish(old, ledger)), who);
  });
});
