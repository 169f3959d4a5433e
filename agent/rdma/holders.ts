// Names the tasks that hold queue pairs. Holding one is no proof of traffic, so they are only ever candidates.
import { statSync } from "node:fs";
import { join } from "node:path";
import { UNATTRIBUTED } from "../../base/names.ts";
import { groupBy, sumBy } from "../../correlator/arrays.ts";
import { readText } from "../host/files.ts";
import type { TaskIdentity, TaskNamer } from "../tasks/namer.ts";
import { liveCgroups, uidOf } from "../wan/processes.ts";
import { listQueuePairs, type QueuePair } from "./queue-pairs.ts";
import { type Candidates, mergeCandidates } from "./spans.ts";

/** The candidates of a port, such as mlx5_0/1, at one moment. */
export type Holders = (port: string) => Candidates;

export interface Tasks {
  cgroupRoot: string;
  namer: Pick<TaskNamer, "name">;
}

/** `tasks` is null without cgroup v2. */
export async function findHolders(tasks: Tasks | null, list = listQueuePairs): Promise<Holders> {
  const { pairs, whole } = await list();
  const pids = [...new Set(pairs.flatMap(({ holder }) => (typeof holder === "number" ? holder : [])))];
  const named = tasks ? await nameProcesses(pids, tasks) : new Map<number, TaskIdentity>();
  const identityOf = ({ holder }: QueuePair): TaskIdentity => {
    const task = typeof holder === "string" ? `kernel:${holder}` : UNATTRIBUTED;
    return (typeof holder === "number" && named.get(holder)) || { task, workload: task, user: null };
  };
  // Listings are kept for a while, so each is cut down to its counts at once.
  const places = groupBy(pairs, (pair) => `${pair.device}/${pair.port} ${identityOf(pair).task}`);
  const counts = Array.from(places.values(), (own) => ({ pair: own[0] as QueuePair, count: own.length }));
  return (name) => {
    const own = counts.filter(({ pair: { device, port } }) =>
      port ? name === `${device}/${port}` : name.startsWith(`${device}/`),
    );
    const candidates = Array.from(groupBy(own, ({ pair }) => identityOf(pair).task).values(), (same) => {
      const { task, workload, user } = identityOf(same[0]?.pair as QueuePair);
      return { task, workload, user, queuePairs: sumBy(same, ({ count }) => count) };
    });
    return mergeCandidates([{ candidates, ...(!whole && { moreCandidates: true }) }]);
  };
}

async function nameProcesses(pids: number[], { cgroupRoot, namer }: Tasks): Promise<Map<number, TaskIdentity>> {
  const paths = pids.map((pid) => /^0::(.*)$/m.exec(readText(`/proc/${pid}/cgroup`) ?? "")?.[1]);
  // In a container, /proc gives paths from the container's own cgroup, and only the tree itself knows the rest.
  const live = paths.some((path) => path?.startsWith("/..")) ? await liveCgroups(cgroupRoot) : undefined;
  const found = pids.flatMap((pid, at) => {
    const [path, uid] = [paths[at], uidOf(pid)];
    const listedAs = live ? processOf(pid) : pid;
    const cgroupId = live
      ? live.find((cgroup) => cgroup.pids.includes(listedAs))?.cgroupId
      : path && statSync(join(cgroupRoot, path), { bigint: true, throwIfNoEntry: false })?.ino;
    return cgroupId && uid !== null ? [{ pid, kind: "cgroup" as const, cgroupId, ancestorIds: [], uid }] : [];
  });
  return new Map(namer.name(found).map((identity, at) => [found[at]?.pid as number, identity]));
}

/** The kernel names the thread that made a queue pair, which with NCCL is not the first. The tree lists processes. */
function processOf(thread: number): number {
  return Number(/^Tgid:\s*(\d+)/m.exec(readText(`/proc/${thread}/status`) ?? "")?.[1] ?? thread);
}
