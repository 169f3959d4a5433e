import { mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { makeCgroup } from "./cgroup.ts";
import { type Lab, NAMESPACES } from "./lab.ts";
import { type LabProcess, type ProcessOptions, startProcess } from "./process.ts";
import { program, run } from "./system.ts";

/** A machine of the lab: a network namespace, a cgroup subtree and a folder. */
export interface Namespace {
  name: string;
  /** What `ip netns` calls it. */
  netns: string;
  cgroupRoot: string;
  folder: string;
  /** Runs lines of `ip` commands, such as `link set eth0 up`. */
  ip(...lines: string[]): void;
  tc(...lines: string[]): void;
  /** Keys are paths below /proc/sys/net, such as `ipv4/ip_forward`. */
  sysctl(settings: Record<string, string | number>): void;
  /** Runs a short command in the namespace, and returns its output. */
  run(command: string[], input?: string): string;
  /** What to put before a command to run it here, in a cgroup below `cgroupRoot`. */
  prefix(cgroup?: string): string[];
  spawn(command: string[], options?: ProcessOptions & { cgroup?: string }): LabProcess;
}

// `ip netns exec` would remount all of /sys and so hide the cgroups. This swaps only the network's part of it.
const ENTER = `set -e
echo $$ > "$1/cgroup.procs"
mount -n -t sysfs sysfs "$2"
mount -n --bind "$2/class/net" /sys/class/net
mount -n --bind "$2/devices/virtual/net" /sys/devices/virtual/net
shift 2
exec "$@"`;

const SET = `set -e; while read -r key value; do echo "$value" > "/proc/sys/net/$key"; done`;

/** The same on every machine, whatever its own settings are. */
const DEFAULTS = {
  "ipv4/tcp_congestion_control": "reno",
  "ipv4/tcp_slow_start_after_idle": 0,
  "ipv4/tcp_no_metrics_save": 1,
  // A receiver that is kept waiting for a CPU must not slow the wire.
  "ipv4/tcp_rmem": "4096 2097152 8388608",
  "ipv4/tcp_wmem": "4096 1048576 4194304",
  "ipv4/conf/all/rp_filter": 0,
  "ipv4/conf/default/rp_filter": 0,
  "ipv6/conf/default/disable_ipv6": 0,
  "ipv6/conf/default/accept_dad": 0,
  "ipv6/conf/default/router_solicitations": 0,
};

/** `name` is unique in the lab, and fit for a file's name. */
export function addNamespace(lab: Lab, name: string): Namespace {
  const netns = `${lab.name}.${name}`;
  const folder = join(lab.folder, name);
  const sysfs = join(folder, "sys");
  const cgroupRoot = makeCgroup(join(lab.cgroup, name));
  mkdirSync(sysfs, { recursive: true });
  run(["ip", "netns", "add", netns]);
  const nsenter = [program("nsenter"), `--net=${join(NAMESPACES, netns)}`];
  const namespace: Namespace = {
    name,
    netns,
    cgroupRoot,
    folder,
    ip: (...lines) => void run(["ip", "-netns", netns, "-batch", "-"], `${lines.join("\n")}\n`),
    tc: (...lines) => void run(["tc", "-netns", netns, "-batch", "-"], `${lines.join("\n")}\n`),
    sysctl(settings) {
      const lines = Object.entries(settings).map(([key, value]) => `${key} ${value}\n`);
      namespace.run(["sh", "-c", SET], lines.join(""));
    },
    run: ([file = "", ...args], input) => run([...nsenter, program(file), ...args], input),
    prefix: (cgroup = "init.scope") => [
      // Even after kill -9, no process outlives the run.
      ...[program("setpriv"), "--pdeathsig", "KILL"],
      ...nsenter,
      ...[program("unshare"), "--mount", "--propagation", "slave"],
      ...[program("sh"), "-c", ENTER, "enter", makeCgroup(join(cgroupRoot, cgroup)), sysfs],
    ],
    spawn([file = "", ...args], options = {}) {
      const label = `\`${[file, ...args].map((word) => basename(word)).join(" ")}\` on ${name}`;
      return startProcess(label, [...namespace.prefix(options.cgroup), program(file), ...args], options);
    },
  };
  namespace.sysctl(DEFAULTS);
  namespace.ip("link set lo up");
  return namespace;
}
