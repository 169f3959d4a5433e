// A host and its peer, each a network namespace that lasts as long as the test's process.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { cgroupMount, makeCgroup, removeCgroup } from "../../simulations/lab/cgroup.ts";
import type { KernelWindow, SamplerOptions } from "../types.ts";

export type Rig = Awaited<ReturnType<typeof startRig>>;
export type Cases = Record<string, (rig: Rig) => Promise<void>>;

export const PEER = { v4: "10.9.0.2", v6: "fd09::2", port: 5001 };
/** One long bucket that is already open, so no result depends on how fast the machine is. */
const OPEN_WINDOW = { intervalUs: 60_000_000, buckets: 1, sites: [] };

export function assertNear(measured: number, truth: number, share: number) {
  assert.ok(truth > 0 && Math.abs(measured - truth) <= share * truth, `${measured} is not within ${share} of ${truth}`);
}

export function buildTraffic(folder: string) {
  execFileSync("clang", ["-O1", "-Wall", join(PACKAGE_ROOT, "bpf/testing/traffic.c"), "-o", join(folder, "traffic")]);
}

/** `toolFolder` holds the built traffic.c. `asUser` goes before the sampler's command. */
export async function startRig(toolFolder: string, asUser: string[] = []) {
  const env = { ...process.env, PATH: `${toolFolder}:${process.env.PATH}:/usr/sbin:/sbin` };
  const cgroup = makeCgroup(join(cgroupMount(), `kernel-test-${process.pid}`));
  const children = [];

  async function start([file, ...args]: string[]) {
    const child = spawn(file, args, { env, stdio: ["pipe", "pipe", "inherit"] });
    children.push(child);
    const ready = once(child.stdout, "data").then(() => true);
    assert.ok(await Promise.race([ready, once(child, "close").then(() => false)]), `${args.join(" ")} ended`);
    return child;
  }

  async function addNamespace() {
    const { pid } = await start(["traffic", "hold-namespace"]);
    const enter = ["nsenter", `--net=/proc/${pid}/ns/net`];
    const shell = (script: string) => [...enter, "sh", "-ec", script];
    const sh = (script: string, input?: Buffer) =>
      execFileSync("nsenter", shell(script).slice(1), { env, input, encoding: "utf8", timeout: 60_000 });
    const ip = (...lines: string[]) => sh("ip -batch -", Buffer.from(`${lines.join("\n")}\n`));
    // Without IPv6, a new device sends nothing by itself.
    sh("echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6; ip link set lo up");
    return { pid, enter, sh, ip, start: (script: string) => start(shell(script)) };
  }

  const host = await addNamespace();
  const peer = await addNamespace();
  host.ip(
    `link add eth0 type veth peer name eth0 netns ${peer.pid}`,
    ...["tuntap add tap0 mode tap vnet_hdr", "link set tap0 mtu 65000 up"],
    ...["tuntap add tun0 mode tun vnet_hdr", "link set tun0 up"],
  );
  [host, peer].forEach((side, index) => {
    side.sh(`cd /proc/sys/net/ipv6/conf/eth0; echo 0 > router_solicitations; echo 0 > disable_ipv6
      tc qdisc add dev eth0 root pfifo limit 10000`);
    side.ip(
      `addr add 10.9.0.${index + 1}/24 dev eth0`,
      `addr add fd09::${index + 1}/64 dev eth0 nodad`,
      "link set eth0 up",
    );
  });
  await peer.start(`exec traffic serve ${PEER.port}`);

  function startSampler(user = asUser) {
    const script = join(PACKAGE_ROOT, "bpf/testing/sampler-process.fixture.mjs");
    const child = spawn("nsenter", [...host.enter.slice(1), ...user, process.execPath, script], {
      env,
      stdio: ["ignore", "inherit", "inherit", "ipc"],
      serialization: "advanced",
    });
    children.push(child);
    const ended = once(child, "exit").then(() => [{ error: { message: "The sampler's process ended" } }]);
    async function call(...request) {
      child.send(request);
      const [{ value, error }] = await Promise.race([once(child, "message"), ended]);
      if (error) throw Object.assign(new Error(error.message), error);
      return value;
    }
    async function arm(options: Partial<SamplerOptions & KernelWindow>) {
      const { interfaces = ["eth0"], cgroupRoot = null, ...window } = options;
      const key = await call("open", { interfaces, cgroupRoot });
      await call("arm", key, { ...OPEN_WINDOW, startNs: process.hrtime.bigint(), ...window });
      return key;
    }
    async function sample(options: Parameters<typeof arm>[0], act: () => unknown) {
      const key = await arm(options);
      try {
        await act();
      } catch (error) {
        await call("disarm", key);
        throw error;
      }
      return call("collect", key);
    }
    return { call, arm, sample, kill: () => child.kill("SIGKILL") && ended };
  }

  /** The qdiscs' own counts, which are in wire bytes. */
  function wireBytes() {
    const sent = (side) => Number(/Sent (\d+) bytes/.exec(side.sh("tc -s qdisc show dev eth0 root"))?.[1]);
    return { ingress: sent(peer), egress: sent(host) };
  }

  const sampler = startSampler();
  return {
    ...{ host, peer, cgroup, addNamespace, startSampler, sampler, wireBytes },
    /** A script that runs a command in a cgroup below the rig's. */
    inCgroup: (path: string, command: string) =>
      `(echo 0 > ${makeCgroup(join(cgroup, path))}/cgroup.procs; exec ${command})`,
    /** Samples eth0, and also gives what the qdiscs saw meanwhile. */
    async sampleWire(options, act: () => unknown) {
      const before = wireBytes();
      const reading = await sampler.sample(options, act);
      const after = wireBytes();
      return { ...reading, wire: { ingress: after.ingress - before.ingress, egress: after.egress - before.egress } };
    },
    stop() {
      for (const child of children) child.kill("SIGKILL");
      removeCgroup(cgroup);
    },
  };
}
