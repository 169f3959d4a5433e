import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { decodeSampleSet } from "../events/samples/codec.ts";
import { removeCgroup } from "../simulations/lab/cgroup.ts";
import { hostFlags, startControlPlane } from "../simulations/lab/control-plane.ts";
import { openLab } from "../simulations/lab/lab.ts";
import { buildRack } from "../simulations/lab/rack.ts";
import { RACKSCOPE } from "../simulations/lab/system.ts";
import { slurmJob, systemdService } from "../simulations/lab/tasks.ts";
import { startWorkload } from "../simulations/lab/traffic.ts";
import { waitFor } from "../simulations/lab/wait.ts";
import { rackscope } from "../testing/command.fixture.ts";

let lab;
let plane;
let rack;
let host;
let server;
let fullAgent;

const flagsOf = (on) => [...hostFlags(on), "--clock-error", "50us"];
const start = (args, prefix = []) => host.spawn([...prefix, ...RACKSCOPE, ...args]);
const documents = (text) => text.split("\n").filter(Boolean).map(JSON.parse);
const history = (...args) => rackscope(["history", ...args, "--server", plane.url, "--json"]);

beforeAll(async () => {
  lab = openLab();
  plane = await startControlPlane(lab);
  rack = buildRack(lab, { name: "own", hosts: 3 });
  host = rack.hosts[0];
  server = plane.innerUrl;
  const agentOn = (on, name, prefix = []) => {
    plane.attach(on);
    const flags = ["--rack", name, "--host", name, "--state-dir", join(on.folder, "state"), "--history-period", "1s"];
    return on.spawn([...prefix, ...RACKSCOPE, "agent", "--server", server, ...flags, ...flagsOf(on)]);
  };
  plane.attach(host);
  agentOn(rack.hosts[1], "roomy");
  // Each lab process has a mount namespace of its own.
  const fill = 'mkdir "$0" && mount -t tmpfs -o size=64k tmpfs "$0" && head -c 65536 /dev/zero >"$0/f" && exec "$@"';
  fullAgent = agentOn(rack.hosts[2], "full", ["sh", "-c", fill, join(rack.hosts[2].folder, "state")]);
  const web = { task: systemdService("web"), bytes: 100_000, everyMs: 50 };
  await startWorkload({ ...web, hosts: rack.hosts, from: rack.remote });
});
afterAll(() => lab?.close());

test("what a host lacks is said with its remedy, and no stack trace", async () => {
  const own = ["--cgroup-root", host.cgroupRoot, "--clock-error", "50us"];
  const powerless = ["setpriv", "--bounding-set=-bpf,-sys_admin,-net_admin,-perfmon"];
  const agent = ["agent", "--rack", "r", "--server", server, "--state-dir", host.folder];
  const cases = [
    [start(["sample", ...own, "--interface", "etho"]), 1, /no interface etho\.\nDid you mean eth0/],
    [start(["sample", ...own, "--interface", "lo"]), 1, /speed of lo is unknown.*\n.*--link-speed/],
    [start(["sample", ...flagsOf(host), "--at", "2020-01-01T00:00:00Z"]), 2, /in the past\.\nGive --at/],
    [start(["sample", ...flagsOf(host), "--cgroup-root", host.folder]), 1, /not a cgroup v2 folder\.\nGive/],
    [start(["sample", ...flagsOf(host), "--out", join(host.folder, "no/x")]), 1, /Cannot write.*\nGive --out/],
    [start([...agent, ...flagsOf(host)], powerless), 1, /CAP_BPF/],
  ];
  for (const [run, status, message] of cases) {
    expect(await run.exited, run.stderr()).toBe(status);
    expect(run.stderr()).toMatch(message);
    expect(run.stderr()).not.toMatch(/\n\s+at /);
  }
});

test("tasks that come and go within a window keep their names, and a port that vanishes has a reason", async () => {
  host.ip("link add gone0 type veth peer name gone1", "link set gone0 up");
  const uid = "2942c55e-c9cb-428a-93f4-eaf89c1f3ce0";
  const pods = join(host.folder, "pods");
  const out = join(host.folder, "out.rss");
  const flags = ["--interface", "gone0", "--pod-log-dir", pods, "--buckets", "400", "--interval", "10ms", "--out", out];
  const run = start(["sample", ...flagsOf(host), ...flags, "--json"]);
  const fewRights = ["setpriv", "--bounding-set=-all,+bpf,+net_admin,+perfmon"];
  const limited = start(["sample", ...flagsOf(host), "--buckets", "400", "--interval", "10ms", "--json"], fewRights);
  for (const sampler of [run, limited]) {
    const [, from] = await sampler.printed(/Sampling .* from (\S+)/);
    await waitFor("the window to open", () => Date.now() > Date.parse(from));
  }
  mkdirSync(join(pods, `shop_cart-7d9c6b5f4d-x2k8p_${uid}`), { recursive: true });
  const send = ["bash", "-c", `echo hello >/dev/udp/${rack.remote.address}/9; sleep 1`];
  const [first, second] = [slurmJob(31, "train"), slurmJob(32, "train")];
  // As under Slurm, the job's environment is set only once the process is the user's.
  const asNobody = (env = {}) => {
    const variables = Object.entries(env).map((pair) => pair.join("="));
    return ["setpriv", "--reuid=65534", "env", ...variables, ...send];
  };
  const tasks = [first, second, { cgroup: `kubepods/pod${uid}/${"c".repeat(64)}` }];
  await Promise.all(tasks.map(({ cgroup, env }) => host.spawn(asNobody(env), { cgroup }).output()));
  for (const top of ["system.slice/slurmstepd.scope", "kubepods"]) removeCgroup(join(host.cgroupRoot, top));
  rmSync(pods, { recursive: true });
  host.ip("link del gone0");

  const [report] = documents(await run.output());
  expect(report.status).toBe("partial");
  expect(report.ports).toMatchObject([{ status: "sampled", nicDrops: 0 }, { reasonCode: "interface-vanished" }]);
  const named = decodeSampleSet(readFileSync(out)).tasks.map(({ task, workload, user }) => [task, workload, user]);
  expect(named.sort()).toEqual([
    ["k8s:shop/cart", "k8s:shop/cart", "nobody"],
    ["slurm:31", "slurm:nobody/train", "nobody"],
    ["slurm:32", "slurm:nobody/train", "nobody"],
    ["systemd:web.service", "systemd:web.service", "root"],
  ]);
  const [degraded] = documents(await limited.output());
  expect(degraded.tasks.find(({ task }) => task === "slurm:31")).toMatchObject({ workload: "slurm:nobody" });
});

test("a link that flaps in the window, or is down throughout, does not read as idle", async () => {
  const names = ["flaps", "dark", "off"];
  for (const name of names) host.ip(`link add ${name} type veth peer name ${name}1`);
  host.ip("link set flaps up", "link set flaps1 up", "link set dark up");
  const out = join(host.folder, "links.rss");
  const flags = [...names.flatMap((name) => ["--interface", name]), "--buckets", "300", "--interval", "10ms"];
  const run = start(["sample", ...flagsOf(host), ...flags, "--out", out, "--json"]);
  const [, from] = await run.printed(/Sampling .* from (\S+)/);
  await waitFor("the window to open", () => Date.now() > Date.parse(from) + 500);
  host.ip("link set flaps1 down", "link set flaps1 up");

  const [{ ports }] = documents(await run.output());
  host.ip(...names.map((name) => `link del ${name}`));
  const down = Object.fromEntries(ports.map((port) => [port.interface, port.linkDown]));
  expect(down).toStrictEqual({ eth0: undefined, flaps: true, dark: true, off: true });
  expect((await rackscope(["analyze", out])).stdout).toMatch(/dark, \S+flaps and \S+off: the link was down/);
});

test("doctor compares the hook with the interface, and gives a remedy for each lack", async () => {
  const run = start(["doctor", ...hostFlags(host), "--chrony-address", "127.0.0.1", "--server", server, "--json"]);
  const checks = Object.fromEntries(documents(await run.output()).map((check) => [check.check, check]));
  for (const name of ["kernel", "ports", "eth0 ingress", "nats"]) expect(checks[name].status, name).toBe("ok");
  expect(checks["eth0 ingress"].message).toMatch(/The hook saw [\d.]+ [KM]B/);
  expect(checks.clock).toMatchObject({ status: "warn", remedy: expect.stringContaining("apt install chrony") });
});

test("doctor warns where traffic really passes the hook by", async () => {
  host.ip("link add raw0 type veth peer name raw1", "link set raw0 up", "link set raw1 up");
  // PACKET_QDISC_BYPASS hands frames straight to the driver, as AF_XDP does.
  const flood = `import socket, time
out = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
out.setsockopt(263, 20, 1)
out.bind(("raw0", 0))
print("sending", flush=True)
while True:
    for _ in range(100): out.send(bytes(1400))
    time.sleep(0.02)`;
  const sender = host.spawn(["python3", "-c", flood]);
  await sender.printed(/sending/);
  const args = ["doctor", ...flagsOf(host), "--interface", "raw0", "--server", server, "--json"];
  // A stall can leave a trial with nothing to compare.
  const check = await waitFor("a trial that compares", async () => {
    const checks = documents(await start(args).output());
    return checks.find(({ check, message }) => check === "raw0 egress" && /interface counted/.test(message));
  });
  sender.child.kill();
  expect(check).toMatchObject({ status: "warn", message: expect.stringMatching(/bypasses it/) });
});

test("a port that is gone before the window fails alone, and is sampled again once it is back", async () => {
  const add = () => host.ip("link add spare0 type veth peer name spare1", "link set spare0 up");
  add();
  const place = ["--rack", "two", "--host", "two", "--state-dir", host.folder, "--interface", "spare0"];
  const agent = start(["agent", "--server", server, ...place, ...flagsOf(host)]);
  await agent.printed(/joined the coordinator/);
  const capture = async () => {
    const { ports } = await plane.client.capture({ rack: "two", buckets: 100, startUs: (Date.now() + 2000) * 1000 });
    return ports.map((port) => [port.interface, port.reasonCode ?? port.status]);
  };
  host.ip("link del spare0");
  expect(Object.fromEntries(await capture())).toEqual({ eth0: "sampled", spare0: "interface-vanished" });
  add();
  expect(Object.fromEntries(await capture())).toEqual({ eth0: "sampled", spare0: "sampled" });
});

test("a host's own runs rotate their interval, and are listed and fetched over NATS", async () => {
  const runs = await waitFor("two runs", async () => {
    const listed = documents((await history("roomy")).stdout);
    return listed.length >= 2 && listed.reverse();
  });
  expect(runs.slice(0, 2).map((run) => run.intervalUs)).toEqual([100, 1000]);
  const out = join(host.folder, "run.rss");
  const [report] = documents((await history("roomy", runs[1].captureId, "--out", out)).stdout);
  expect(report.tasks.map(({ task }) => task)).toContain("systemd:web.service");
  expect(readFileSync(out)).toHaveLength(runs[1].bytes);
  expect((await plane.client.capture({ rack: "roomy", buckets: 100 })).status).toBe("complete");
  expect(await history("roomy", "never")).toMatchObject({ status: 1, stderr: expect.stringMatching(/has no run/) });
  expect(await history("nowhere")).toMatchObject({ status: 1, stderr: expect.stringMatching(/No agent answers/) });
});

test("a full disk stops the history, and a capture is still delivered", async () => {
  await fullAgent.printed(/history has stopped/);
  expect(await history("full")).toMatchObject({ status: 0, stdout: "", stderr: expect.stringMatching(/is full/) });
  expect((await plane.client.capture({ rack: "full", buckets: 100 })).status).toBe("complete");
  await fullAgent.printed(/holding it in memory/);
});

test("an agent waits for NATS, saying why, and still stops cleanly", async () => {
  const flags = ["--rack", "r", "--server", "nats://127.0.0.1:4222", "--state-dir", host.folder];
  const agent = start(["agent", ...flags, ...flagsOf(host)]);
  await agent.printed(/Cannot connect to NATS.*remedy.*waiting for NATS/);
  agent.child.kill("SIGTERM");
  expect(await agent.exited).toBe(0);
});
