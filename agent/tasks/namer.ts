import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { OTHER } from "../../base/names.ts";
import type { Owner } from "../../bpf/types.ts";
import { CgroupIndex } from "./cgroup-index.ts";
import { classify, type Placement } from "./classify.ts";
import { DEFAULT_POD_LOG_DIR, Pods } from "./pods.ts";
import { Recent } from "./recent.ts";
import { readSlurmJob, type SlurmJob } from "./slurm.ts";
import { Users } from "./users.ts";

export interface TaskIdentity {
  task: string;
  workload: string;
  user: string | null;
}

const MAX_JOBS = 4096;
const MAX_NAME_LENGTH = 256;
/** A job's cgroup is made before its processes, and they join it before they have the job's environment. */
const JOB_RETRIES_MS = [0, 10, 40, 200, 1000];

/** Names the owners of sockets. It learns in the background, so that a task which is gone still has its name. */
export class TaskNamer {
  private readonly users = new Users();
  private readonly jobs = new Recent<string, SlurmJob>(MAX_JOBS);
  private readonly learning = new Set<string>();
  /** Jobs are read one at a time, so that stuck processes can hold only one thread of Node's pool. */
  private reading: Promise<unknown> = Promise.resolve();
  private readonly pods: Pods;
  private readonly index: CgroupIndex;
  private readonly root: string;

  constructor(cgroupRoot: string, podLogDir: string = DEFAULT_POD_LOG_DIR) {
    this.root = cgroupRoot;
    this.pods = new Pods(podLogDir);
    this.index = new CgroupIndex(cgroupRoot, (path) => this.notice(classify(path)));
  }

  /** Tries again for the jobs whose names are still unknown. */
  refresh(): void {
    for (const path of this.jobs.keys()) void this.learn(path, [0]);
  }

  /** Never waits. It looks into each cgroup at most once, so name a whole reading in one call. */
  name(owners: Owner[]): TaskIdentity[] {
    const nearest = ({ cgroupId, ancestorIds }: Owner & { kind: "cgroup" }): string =>
      [cgroupId, ...ancestorIds].map((id) => this.index.pathOf(id)).find(Boolean) ?? "/";
    const unknown = owners.filter((owner) => owner.kind === "cgroup").filter((one) => !this.index.pathOf(one.cgroupId));
    for (const path of new Set(unknown.map(nearest))) this.index.lookBelow(path);
    return owners.map((owner) => {
      if (owner.kind === "overflow") return plain(OTHER, null);
      if (owner.kind === "kernel") return plain(`kernel:${owner.service}`, null);
      const { task, workload, user } = this.identify(classify(nearest(owner)), owner.uid);
      return { task: cut(task), workload: cut(workload), user: user && cut(user) };
    });
  }

  /** Starts to look up a user whose name will be wanted. */
  expectUser(uid: number): void {
    this.users.nameOf(uid);
  }

  close(): void {
    this.index.close();
  }

  private identify(placement: Placement, socketUid: number): TaskIdentity {
    const { id } = placement;
    switch (placement.kind) {
      case "slurm": {
        const job = this.jobs.get(placement.path);
        const uid = placement.uid ?? job?.uid ?? socketUid;
        // A job can set its own environment, so the kernel's word on its user comes first.
        const user = (uid === 0 ? null : this.users.nameOf(uid)) ?? job?.user ?? this.userOf(uid);
        return { task: `slurm:${id}`, workload: job?.name ? `slurm:${user}/${job.name}` : `slurm:${user}`, user };
      }
      case "pod":
        return plain(`k8s:${this.pods.ownerOf(id) ?? id}`, this.userOf(socketUid));
      case "container":
        return plain(`container:${id}`, this.userOf(socketUid));
      case "user":
        return plain(`user:${id}`, this.userOf(Number(id)));
      default:
        return plain(`${placement.kind}:${id}`, this.userOf(socketUid));
    }
  }

  private userOf(uid: number): string {
    return this.users.nameOf(uid) ?? `${uid}`;
  }

  private notice(placement: Placement): void {
    if (placement.kind === "pod") this.pods.ownerOf(placement.id);
    if (placement.kind === "user") this.users.nameOf(Number(placement.id));
    if (placement.kind === "slurm") void this.learn(placement.path, JOB_RETRIES_MS);
  }

  private async learn(path: string, delaysMs: number[]): Promise<void> {
    if (!this.jobs.has(path)) this.jobs.set(path, {});
    for (const delayMs of delaysMs) {
      const job = this.jobs.get(path);
      if (!job || job.name) return;
      await delay(delayMs, undefined, { ref: false });
      const folders = this.index.subtree(path).map((cgroup) => join(this.root, cgroup));
      if (folders.length === 0) return;
      if (this.learning.has(path)) continue;
      this.learning.add(path);
      const read = this.reading.then(() => readSlurmJob(folders));
      this.reading = read;
      const found = await read;
      this.learning.delete(path);
      Object.assign(job, { name: found.name, user: found.user ?? job.user, uid: found.uid ?? job.uid });
      if (job.uid) this.users.nameOf(job.uid);
    }
  }
}

function plain(task: string, user: string | null): TaskIdentity {
  return { task, workload: task, user };
}

function cut(text: string): string {
  return text.length > MAX_NAME_LENGTH ? `${[...text].slice(0, MAX_NAME_LENGTH - 1).join("")}…` : text;
}
