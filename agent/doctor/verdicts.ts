// From what was found on a host to what its operator is told. Pure.

import { messageOf } from "../../base/errors.ts";
import { formatBytes, formatDuration } from "../../base/units.ts";
import { counted, percent } from "../../base/wording.ts";
import type { ClockReading, SampleSet } from "../../events/samples/sample-set.ts";

export interface Check {
  check: string;
  /** With `fail` the host cannot sample. With `warn` it can, and reports will lack something. */
  status: "ok" | "warn" | "fail";
  message: string;
  remedy: string | null;
}

/** Less than this says nothing about a hook. */
const ENOUGH_BYTES = 100_000;
/** Drivers differ in which headers they count, and when. */
const SEEN_SHARE = 0.8;
/** Half of the default bucket: above it, certain contention loses a bucket at each end of a burst. */
const GOOD_CLOCK_US = 500;

const ENOUGH_TO_ATTRIBUTE_BYTES = 100_000;
const MIN_ATTRIBUTED_SHARE = 0.9;

const CLOCK_REMEDIES: Record<ClockReading["status"], string> = {
  synchronised: "Point every host of the rack at one nearby server in chrony.conf, then: systemctl restart chrony",
  absent:
    "Install chrony (apt install chrony); timesyncd gives no bound. Under PTP, let the agent use pmc, or give --clock-error.",
  hung: "Run: systemctl restart chrony",
  unsynchronised: "Give chrony a server that it can reach. To see which answer: chronyc sources -v",
  stale: "chrony has lost its server. To see which answer: chronyc sources -v",
  stepped: "Find what sets the clock: journalctl -g 'clock|time'",
};

export function ok(check: string, message: string): Check {
  return { check, status: "ok", message, remedy: null };
}

export function warn(check: string, message: string, remedy: string): Check {
  return { check, status: "warn", message, remedy };
}

export function failed(check: string, error: unknown, status: Check["status"] = "fail"): Check {
  const remedy = error instanceof Error && "remedy" in error ? String(error.remedy) : "Run rackscope doctor again.";
  return { check, status, message: messageOf(error), remedy };
}

export function clockCheck({ source, status, errorUs, server }: ClockReading): Check {
  const remedy = CLOCK_REMEDIES[status];
  if (errorUs === null) {
    return warn(
      "clock",
      `chrony is ${status}: with no bound on its clock, this host is left out of contention.`,
      remedy,
    );
  }
  const against = server ? `, and ${formatDuration(server.errorUs)} of its server` : "";
  const bound = `within ${formatDuration(errorUs)} of UTC${against}`;
  if (source === "stated") return ok("clock", `Stated to be ${bound}.`);
  if (status !== "synchronised")
    return warn("clock", `chrony is ${status}. By ${source}, the clock is ${bound}.`, remedy);
  const daemon = source === "chrony" ? source : "ptp4l";
  return Math.min(errorUs, server?.errorUs ?? errorUs) < GOOD_CLOCK_US
    ? ok("clock", `${daemon} has it ${bound}.`)
    : warn("clock", `${daemon} has it only ${bound}, so contention in 1 ms buckets is uncertain.`, remedy);
}

/** `countedBytes` is the interface's own count within the hook's window, or null where it could not be had. */
export function hookCheck(port: string, way: "ingress" | "egress", seen: number, countedBytes: number | null): Check {
  const check = `${port} ${way}`;
  if (countedBytes === null || countedBytes < ENOUGH_BYTES) {
    return ok(check, `The hook saw ${formatBytes(seen)}; too little was counted to compare it with the interface.`);
  }
  const message = `The hook saw ${formatBytes(seen)} while the interface counted ${formatBytes(countedBytes)}`;
  if (seen >= countedBytes * SEEN_SHARE) return ok(check, `${message}.`);
  const remedy = `Look for XDP, AF_XDP or offloaded flows: ip -d link show ${port}; bpftool net show dev ${port}`;
  return warn(check, `${message}, so some traffic bypasses it.`, remedy);
}

/** Says how much of the trial window's traffic found an owner, where there was enough to tell. */
export function ownersCheck({ ports, tasks }: Pick<SampleSet, "ports" | "tasks">): Check[] {
  const total = (series?: Uint32Array): number => series?.reduce((sum, bytes) => sum + bytes, 0) ?? 0;
  const all = ports.reduce((sum, { series }) => sum + total(series.ingressBytes) + total(series.egressBytes), 0);
  if (!tasks || all < ENOUGH_TO_ATTRIBUTE_BYTES) return [];
  const share = tasks.reduce((sum, task) => sum + total(task.ingress) + task.egressBytes, 0) / all;
  const message = `${percent(share)} of the traffic was traced to a task`;
  if (share >= MIN_ATTRIBUTED_SHARE) return [ok("owners", `${message}.`)];
  const remedy = "Forwarded, bridged and IPsec traffic has no owner here. For any other, check --cgroup-root.";
  return [warn("owners", `${message}, and the rest is unattributed.`, remedy)];
}

/** `memberships` is /proc/PID/cgroup for each of some processes. */
export function cgroupCheck(root: string | null, memberships: string[]): Check {
  const remedy = "Boot with systemd.unified_cgroup_hierarchy=1, and set the scheduler to cgroup v2.";
  if (!root) return warn("cgroups", "cgroup v2 is not mounted, so no task can be named.", remedy);
  const hidden = memberships.filter((text) => {
    const unified = /^0::(.*)$/m.exec(text)?.[1];
    const placed = [...text.matchAll(/^[1-9]\d*:[^:]*:(.*(?:slurm|kubepods|docker|libpod).*)$/gm)];
    return placed.length > 0 && placed.every(([, path]) => path !== unified);
  });
  return hidden.length === 0
    ? ok("cgroups", `Tasks are named from ${root}.`)
    : warn("cgroups", `cgroup v1 hides the job or container of ${hidden.length} of this host's processes.`, remedy);
}

/** `capabilities` is CapEff. */
export function namesCheck(capabilities: bigint, hasSqueue: boolean): Check {
  const has = (bit: bigint): boolean => ((capabilities >> bit) & 1n) === 1n;
  const [dacOverride, dacReadSearch, sysPtrace] = [has(1n), has(2n), has(19n)];
  if (sysPtrace && (dacOverride || dacReadSearch)) return ok("names", "Batch jobs' names can be read.");
  return warn(
    "names",
    `Other users' processes cannot be read, so ${hasSqueue ? "Slurm's job names come from squeue, and other" : "batch"} jobs are grouped by user alone.`,
    "Add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH to the agent's AmbientCapabilities and CapabilityBoundingSet.",
  );
}

/** `running` has the uid of each pod that has a process here. */
export function podsCheck(running: Set<string>, isNamed: (uid: string) => boolean): Check[] {
  if (running.size === 0) return [];
  const unnamed = [...running].filter((uid) => !isNamed(uid)).length;
  if (unnamed === 0) return [ok("pods", `Each of ${counted(running.size, "pod")} has its name.`)];
  const message = `${unnamed} of ${counted(running.size, "pod")} would be named by uid, which the extender cannot match.`;
  return [warn("pods", message, "Let the agent read /var/log/containers or /var/log/pods, or give --pod-log-dir.")];
}
