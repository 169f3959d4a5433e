// Which process holds each tap. systemd-machined tells anyone, a process's open files tell those who may inspect it, and
// QEMU's command line tells the rest.
import { join } from "node:path";
import type { TapDevice, TapHolder } from "../../bpf/types.ts";
import { listFolder, readText } from "../host/files.ts";
import { commandLine, linkTarget, liveCgroups, pace, statusOf, uidOf } from "../wan/processes.ts";
import { namespaceOf } from "../wan/socket-table.ts";
import { classify } from "./classify.ts";

/** A file for each machine. libvirt registers its guests there, with their taps. */
const MACHINES = "/run/systemd/machines";
/** The programs that run virtual machines, as the kernel shortens their names. */
const MONITOR = /^(?:qemu|kvm$|firecracker|cloud-hyperviso|crosvm)/;
const MAX_SEARCH_MS = 2000;

export interface Held {
  holder: TapHolder;
  /** A VPN holds a tap too. */
  isMachine: boolean;
  /** False once the process has gone, moved to another cgroup, changed its user or program, or closed the tap. */
  stands(): boolean;
}

/** By ifindex. It leaves out a tap whose holder cannot be seen. */
export async function findTapHolders(
  taps: TapDevice[],
  cgroupRoot: string,
  machines: string = MACHINES,
): Promise<Map<number, Held>> {
  const cgroups = await liveCgroups(cgroupRoot);
  const cgroupOf = new Map(cgroups.flatMap(({ cgroupId, pids }) => pids.map((pid) => [pid, cgroupId] as const)));
  const found = new Map<number, Held>();
  const note = ({ ifindex }: TapDevice, pid: number, isOpen: () => boolean): void => {
    const [cgroupId, state] = [cgroupOf.get(pid), stateOf(pid)];
    if (cgroupId === undefined || !state || found.has(ifindex)) return;
    const { membership, ...process } = state;
    const stands = (): boolean => JSON.stringify(stateOf(pid)) === JSON.stringify(state) && isOpen();
    const isMachine = MONITOR.test(state.thread) || classify(membership).kind === "machine";
    found.set(ifindex, { holder: { ...process, cgroupId }, isMachine, stands });
  };

  for (const { leader, ifindexes } of registeredMachines(machines)) {
    for (const tap of taps) if (ifindexes.includes(tap.ifindex)) note(tap, leader, () => true);
  }
  const ownNamespace = namespaceOf(process.pid);
  const pids = found.size === taps.length ? [] : await likeliestFirst(cgroupOf.keys());
  const deadlineMs = performance.now() + MAX_SEARCH_MS;
  const isOver = (): boolean => found.size === taps.length || performance.now() > deadlineMs;
  for (const pid of pids) {
    if (isOver()) break;
    await pace();
    // Another namespace may have a tap of the same name.
    if (namespaceOf(pid) !== ownNamespace) continue;
    const descriptors = listFolder(`/proc/${pid}/fd`);
    // Root may list the files of a process that it may not inspect.
    if (!descriptors.some((descriptor) => linkTarget(`/proc/${pid}/fd/${descriptor}`))) {
      const names = await tapsNamedBy(pid);
      for (const tap of taps) if (names.includes(tap.name)) note(tap, pid, () => true);
      continue;
    }
    for (const descriptor of descriptors) {
      if (isOver()) break;
      await pace();
      const open = tapBehind(pid, descriptor);
      const tap = open && taps.find(({ name, ifindex, isMacvtap }) => open === (isMacvtap ? ifindex : name));
      if (tap) note(tap, pid, () => tapBehind(pid, descriptor) === open);
    }
  }
  return found;
}

/**
 * Machines' programs, so that no server with many files uses up the search before them. Then the newest, since whoever
 * opened a tap for a machine may keep it open too. Pids wrap, and do not tell which that is.
 */
async function likeliestFirst(pids: Iterable<number>): Promise<number[]> {
  const all: { pid: number; rank: number; startedMs: number }[] = [];
  for (const pid of pids) {
    await pace();
    const status = statusOf(pid);
    if (status) all.push({ pid, rank: Number(MONITOR.test(status.thread)), startedMs: status.startedMs });
  }
  return all.sort((a, b) => b.rank - a.rank || b.startedMs - a.startedMs || b.pid - a.pid).map(({ pid }) => pid);
}

function registeredMachines(folder: string): { leader: number; ifindexes: number[] }[] {
  // The other entries are links to these.
  const names = listFolder(folder).filter((name) => !name.startsWith("unit:"));
  return names.map((name) => {
    const text = readText(join(folder, name)) ?? "";
    const ifindexes = /^NETIF="?([\d ]+)/m.exec(text)?.[1]?.split(" ").map(Number) ?? [];
    return { leader: Number(/^LEADER=(\d+)$/m.exec(text)?.[1]), ifindexes };
  });
}

/** As in `-netdev tap,ifname=tap104i0`. */
async function tapsNamedBy(pid: number): Promise<string[]> {
  if (!MONITOR.test(statusOf(pid)?.thread ?? "")) return [];
  return (await commandLine(pid)).match(/(?<=[,\0]ifname=)[^,\0]+/g) ?? [];
}

/** A tap's name, or a macvtap's ifindex. */
function tapBehind(pid: number, descriptor: string): string | number | undefined {
  const [, tun, ifindex] =
    /\/dev\/(?:(net\/tun)|tap(\d+))$/.exec(linkTarget(`/proc/${pid}/fd/${descriptor}`) ?? "") ?? [];
  if (tun) return /^iff:\s*(\S+)/m.exec(readText(`/proc/${pid}/fdinfo/${descriptor}`) ?? "")?.[1];
  return ifindex ? Number(ifindex) : undefined;
}

function stateOf(pid: number): (Omit<TapHolder, "cgroupId"> & { membership: string }) | null {
  const [status, uid] = [statusOf(pid), uidOf(pid)];
  const membership = /^0::(.*)$/m.exec(readText(`/proc/${pid}/cgroup`) ?? "")?.[1];
  return status && uid !== null && membership ? { pid, uid, ...status, membership } : null;
}
