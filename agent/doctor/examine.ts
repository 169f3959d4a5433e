import { setTimeout as delay } from "node:timers/promises";
import { silentLogger } from "../../base/logger.ts";
import { findProgram } from "../../base/package.ts";
import { formatBitsPerSecond } from "../../base/units.ts";
import { probeKernel } from "../../bpf/index.ts";
import { onGrid } from "../../events/samples/window.ts";
import { resolveCgroupRoot } from "../host/cgroup-root.ts";
import { listFolder, readText } from "../host/files.ts";
import { resolvePorts } from "../host/interfaces.ts";
import { readStatistic } from "../host/nic.ts";
import { AUTO, findPlace } from "../host/place.ts";
import { type HostSampler, type HostSamplerOptions, openHostSampler } from "../host-sampler.ts";
import { classify } from "../tasks/classify.ts";
import { DEFAULT_POD_LOG_DIR, Pods } from "../tasks/pods.ts";
import { soon } from "../windows/soon.ts";
import { guestsCheck } from "./guests.ts";
import { memoryCheck } from "./memory.ts";
import { nfsChecks } from "./nfs.ts";
import { rdmaCheck } from "./rdma.ts";
import {
  type Check,
  cgroupCheck,
  clockCheck,
  failed,
  hookCheck,
  namesCheck,
  ok,
  ownersCheck,
  podsCheck,
} from "./verdicts.ts";

const TRIAL = { intervalUs: 1000, buckets: 1000 };
/** The interface's counters are read this far inside the window, so that the hook must have seen all they count. */
const MARGIN_MS = 50;
const MAX_PROCESSES = 10_000;
const WAYS = [
  ["ingress", "ingressBytes", "rx_bytes"],
  ["egress", "egressBytes", "tx_bytes"],
] as const;

/** Checks what an agent with these options would need. Where it could sample, it samples one second. */
export async function examineHost(given: HostSamplerOptions): Promise<Check[]> {
  let options = given;
  const rack = (): Check => {
    options = findPlace(given);
    return ok("rack", `By LLDP, this host is in rack ${options.rack}.`);
  };
  const checks = [
    ...(given.rack === AUTO ? [attempt("rack", rack)] : []),
    attempt("kernel", () => {
      const probe = probeKernel();
      if (!probe.usable) throw probe.error;
      return ok("kernel", `The programs load, and attach with ${probe.hook}.`);
    }),
    attempt("ports", () => {
      const ports = resolvePorts(options).map(
        (port) =>
          `${port.interface} at ${formatBitsPerSecond(port.linkBitsPerSecond)} to switch ${port.switch}${port.switchPort ? `, port ${port.switchPort}` : ""}`,
      );
      return ok("ports", `${ports.join("; ")}.`);
    }),
    attempt("cgroups", () => cgroupCheck(resolveCgroupRoot(options.cgroupRoot), memberships())),
    namesCheck(
      BigInt(`0x${/^CapEff:\s*(\w+)/m.exec(readText("/proc/self/status") ?? "")?.[1] ?? 0}`),
      findProgram("squeue") !== undefined,
    ),
    ...podNames(options.podLogDir ?? DEFAULT_POD_LOG_DIR),
  ];
  if (checks.some(({ status }) => status === "fail")) return checks;
  checks.push(memoryCheck(resolvePorts(options).length));
  let sampler: HostSampler | undefined;
  try {
    const opened = await openHostSampler(options, silentLogger);
    sampler = opened;
    checks.push(...(await soon((leadMs) => trial(opened, options.clockShiftUs, leadMs))), ...nfsChecks(opened));
    checks.push(...guestsCheck(opened.kernel.taps(), (owners) => opened.namer?.name(owners) ?? []));
  } catch (error) {
    checks.push(failed("sampling", error));
  } finally {
    sampler?.close();
  }
  return checks;
}

async function trial(sampler: HostSampler, clockShiftUs: number, leadMs: number): Promise<Check[]> {
  const startMs = performance.now() + leadMs;
  const endMs = startMs + (TRIAL.intervalUs * TRIAL.buckets) / 1000;
  const nowUs = Date.now() * 1000 + clockShiftUs + (sampler.clock().offsetUs ?? 0);
  const window = { ...TRIAL, startUs: onGrid(nowUs + leadMs * 1000, TRIAL.intervalUs) };
  const ports = sampler.ports().map((port) => port.interface);
  const countersAt = async (atMs: number): Promise<(number | null)[][]> => {
    await delay(atMs - performance.now());
    const counters = ports.map((port) => WAYS.map(([, , statistic]) => readStatistic(port, statistic)));
    return performance.now() < endMs ? counters : [];
  };
  const [set, before, after] = await Promise.all([
    sampler.sample("doctor", window, new AbortController().signal),
    countersAt(startMs + MARGIN_MS),
    countersAt(endMs - MARGIN_MS),
  ]);
  const hooks = set.ports.flatMap((port, at) =>
    WAYS.map(([way, counter], index) => {
      const [from, to] = [before[at]?.[index] ?? null, after[at]?.[index] ?? null];
      const seen = port.series[counter]?.reduce((sum, bytes) => sum + bytes, 0) ?? 0;
      return hookCheck(port.interface, way, seen, from === null || to === null ? null : to - from);
    }),
  );
  return [clockCheck(set.clock), ...hooks, ...ownersCheck(set), rdmaCheck(set)];
}

function podNames(logDir: string): Check[] {
  const placements = memberships().map((text) => classify(/^0::(.*)$/m.exec(text)?.[1] ?? "/"));
  const running = new Set(placements.filter(({ kind }) => kind === "pod").map(({ id }) => id));
  const pods = new Pods(logDir);
  return podsCheck(running, (uid) => pods.ownerOf(uid) !== undefined);
}

function memberships(): string[] {
  const pids = listFolder("/proc").filter((entry) => /^\d+$/.test(entry));
  return pids.slice(-MAX_PROCESSES).map((pid) => readText(`/proc/${pid}/cgroup`) ?? "");
}

function attempt(check: string, run: () => Check): Check {
  try {
    return run();
  } catch (error) {
    return failed(check, error);
  }
}
