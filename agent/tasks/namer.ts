import { join } from "node:path";
import { OTHER } from "../../base/names.ts";
import type { Owner } from "../../bpf/types.ts";
import type { NameRule } from "../../events/agent/name-rules.ts";
import { CgroupIndex } from "./cgroup-index.ts";
import { classify, type Placement } from "./classify.ts";
import { Jobs } from "./jobs.ts";
import { DEFAULT_POD_LOG_DIR, Pods } from "./pods.ts";
import { type RuleMatcher, ruleMatcher } from "./rules.ts";
import { Users } from "./users.ts";

export interface TaskIdentity {
  task: string;
  workload: string;
  user: string | null;
  /** What its scheduler lists it as, where that is not its id. */
  alias?: string;
}

const MAX_NAME_LENGTH = 256;

/** Names the owners of sockets. It learns in the background, so that a task which is gone still has its name. */
export class TaskNamer {
  private readonly users = new Users();
  private readonly jobs: Jobs;
  private readonly pods: Pods;
  private readonly index: CgroupIndex;
  private byRule: RuleMatcher = ruleMatcher([]);

  constructor(cgroupRoot: string, podLogDir: string = DEFAULT_POD_LOG_DIR) {
    const foldersOf = (path: string): string[] => this.index.subtree(path).map((cgroup) => join(cgroupRoot, cgroup));
    this.jobs = new Jobs(foldersOf, (uid) => this.expectUser(uid));
    this.pods = new Pods(podLogDir);
    this.index = new CgroupIndex(cgroupRoot, (path) => this.notice(classify(path)));
  }

  /** The fleet's own rules come before those that are built in. */
  setRules(rules: NameRule[]): void {
    this.byRule = ruleMatcher(rules);
  }

  /** Tries again for the jobs whose names are still unknown. */
  refresh(): void {
    this.jobs.refresh();
  }

  /** Never waits. It looks into each cgroup at most once, so name a whole reading in one call. */
  name(owners: Owner[]): TaskIdentity[] {
    const nearest = ({ cgroupId, ancestorIds }: Owner & { kind: "cgroup" }): string =>
      [cgroupId, ...ancestorIds].map((id) => this.index.pathOf(id)).find(Boolean) ?? "/";
    const unknown = owners.filter((owner) => owner.kind === "cgroup").filter((one) => !this.index.pathOf(one.cgroupId));
    for (const path of new Set(unknown.map(nearest))) this.index.lookBelow(path);
    return owners.map((owner) => {
      if (owner.kind === "overflow") return plain(OTHER, null);
      if (owner.kind === "kernel")
        return plain(`kernel:${owner.service}`, owner.uid === undefined ? null : cut(this.userOf(owner.uid)));
      const path = nearest(owner);
      const ruled = this.byRule(path);
      const found = ruled ? { ...ruled, user: this.userOf(owner.uid) } : this.identify(classify(path), owner.uid);
      return { ...found, task: cut(found.task), workload: cut(found.workload), user: found.user && cut(found.user) };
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
    const { kind, id } = placement;
    switch (placement.kind) {
      case "slurm":
      case "pbs":
      case "lsf": {
        const job = this.jobs.factsOf(placement);
        const uid = placement.uid ?? job.uid ?? socketUid;
        // A job can set its own environment, so the kernel's word on its user comes first.
        const user = (uid === 0 ? null : this.users.nameOf(uid)) ?? job.user ?? this.userOf(uid);
        const workload = job.name ? `${kind}:${user}/${job.name}` : `${kind}:${user}`;
        return { task: `${kind}:${id}`, workload, user, ...(job.listed && job.listed !== id && { alias: job.listed }) };
      }
      case "condor":
        return { task: `condor:${id}`, workload: `condor:${this.userOf(socketUid)}`, user: this.userOf(socketUid) };
      case "nomad":
        return { task: `nomad:${id}`, workload: `nomad:${placement.group}`, user: this.userOf(socketUid) };
      case "pod":
        return plain(`k8s:${this.pods.ownerOf(id) ?? id}`, this.userOf(socketUid));
      case "user":
        return plain(`user:${id}`, this.userOf(Number(id)));
      default:
        return plain(`${kind}:${id}`, this.userOf(socketUid));
    }
  }

  private userOf(uid: number): string {
    return this.users.nameOf(uid) ?? `${uid}`;
  }

  private notice(placement: Placement): void {
    if (placement.kind === "pod") this.pods.ownerOf(placement.id);
    if (placement.kind === "user") this.users.nameOf(Number(placement.id));
    if ("path" in placement) this.jobs.notice(placement);
  }
}

function plain(task: string, user: string | null): TaskIdentity {
  return { task, workload: task, user };
}

export function cut(text: string): string {
  return text.length > MAX_NAME_LENGTH ? `${[...text].slice(0, MAX_NAME_LENGTH - 1).join("")}…` : text;
}
