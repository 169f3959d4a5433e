/** What a cgroup's path says of its owner. */
export type Placement =
  /** `id` is a job id or a SLUID, and `path` is the job's own cgroup. */
  | { kind: "slurm"; id: string; path: string; uid: number | null }
  | { kind: "pod" | "container" | "systemd" | "user" | "cgroup"; id: string };

const SLURM_PARENT = /^slurm(_.+)?$|slurmstepd.*\.scope$/;
const SLURM_JOB = /^(?:job_(\d+)|(s[0-9A-Z]{13}))$/;
const POD = /(?:^|-)pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})(?:$|\.slice)/;
/** conmon watches a container from outside it. */
const CONTAINER = /^(?!.*conmon)(?:[a-z-]+-|.*:)?([0-9a-f]{64})(?:\.scope)?$/;
const UNIT = /\.(service|scope|socket|mount|swap)$/;

/** `path` is below the cgroup root. The outermost scheduler wins: a container in a Slurm job is that job. */
export function classify(path: string): Placement {
  const parts = path.split("/").filter(Boolean);
  const first = (pattern: RegExp): string | undefined => parts.map((part) => pattern.exec(part)?.[1]).find(Boolean);

  const slurmAt = parts.findIndex((part) => SLURM_PARENT.test(part));
  const jobAt = slurmAt < 0 ? -1 : parts.findIndex((part, at) => at > slurmAt && SLURM_JOB.test(part));
  const job = SLURM_JOB.exec(parts[jobAt] ?? "");
  if (job) {
    const uid = /^uid_(\d+)$/.exec(parts[jobAt - 1] ?? "")?.[1];
    const jobPath = `/${parts.slice(0, jobAt + 1).join("/")}`;
    return { kind: "slurm", id: job[1] ?? job[0], path: jobPath, uid: uid ? Number(uid) : null };
  }
  const pod = first(POD);
  if (pod) return { kind: "pod", id: pod.replaceAll("_", "-") };
  const container = first(CONTAINER);
  if (container) return { kind: "container", id: container };
  const user = first(/^user-(\d+)\.slice$/);
  if (user) return { kind: "user", id: user };
  const unit = parts.find((part) => !part.endsWith(".slice"));
  // systemd puts an underscore before a name that could clash with one of the kernel's files.
  if (unit && UNIT.test(unit)) return { kind: "systemd", id: unit.replace(/^_/, "") };
  return { kind: "cgroup", id: `/${parts.join("/")}` };
}
