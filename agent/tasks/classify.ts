/** The schedulers whose jobs have a name, and a cgroup that is never used again. */
export type Scheduler = "slurm" | "pbs" | "lsf";

/** A batch job. `path` is the job's own cgroup, and Slurm's `id` is a job id or a SLUID. */
export type Job = { kind: Scheduler; id: string; path: string; uid: number | null };

/** What a cgroup's path says of its owner. */
export type Placement =
  | Job
  /** `group` is what an allocation shares with others of its kind. */
  | { kind: "nomad"; id: string; group: string }
  | {
      kind: "condor" | "yarn" | "pod" | "ecs" | "container" | "lxc" | "machine" | "systemd" | "user" | "cgroup";
      id: string;
    };

/** Each ends with the job's own folder. */
const JOBS: [Scheduler, RegExp][] = [
  ["slurm", /\/(?:slurm(?:_[^/]+)?|[^/]*slurmstepd[^/]*\.scope)(?:\/[^/]+)*?\/(?:job_(\d+)|(s[0-9A-Z]{13}))(?=\/|$)/],
  ["pbs", /\/(?:(?:pbspro|pbs_jobs)\.service\/(?:jobid|jobs)|torque)\/(\d[^/]*)/],
  ["lsf", /\/lsf\/[^/]+\/job\.(\d+(?:\[\d+\])?)(?:\.[^/]*)?(?=\/|$)/],
];
const CONDOR_SLOT = /\/(?:htcondor|condor\.service)\/(?:[^/]+\/)?[^/]*?(slot\d[^/]*?)(?:\.slice|\.scope)?(?:\/|$)/;
const YARN_APPLICATION = /\/hadoop-yarn\/container_(?:e\d+_)?(\d+_\d+)_/;
const NOMAD_TASK = /\/nomad(?:\.slice)?\/(?:[a-z]+(?:\.slice)?\/)?([0-9a-f-]{36})\.([^/]+?)(?:\.scope)?(?:\/|$)/;
const ECS_TASK = /\/(?:ecstasks\.slice\/ecstasks-|ecs\/(?:[^/]+\/)??)([0-9a-f]{32}|[0-9a-f-]{36})(?:\.slice|\/|$)/;
const LXC_CONTAINER = /\/(?:lxc\.payload[./]|lxc\/)([^/]+)/;
const POD = /(?:^|-)pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})(?:$|\.slice)/;
/** conmon watches a container from outside it. */
const CONTAINER = /^(?!.*conmon)(?:[a-z-]+-|.*:)?([0-9a-f]{64})(?:\.scope)?$/;
/** A scope of systemd-machined, libvirt's own cgroup where there is no systemd, and a guest of Proxmox. */
const MACHINE =
  /\/machine-([^/]+)\.scope(?:\/|$)|\/([^/]+)\.libvirt-(?:qemu|lxc|ch)(?:\/|$)|\/qemu\.slice\/(\d+)\.scope(?:\/|$)/;
/** libvirt puts its driver before a guest's name, and a number that changes at each start. */
const LIBVIRT_PREFIX = /^(?:qemu|lxc|ch)-(?:embed-[0-9a-f]{8}-)?\d+-(?=.)/;
const UNIT = /\.(service|scope|socket|mount|swap)$/;

/**
 * `path` is below the cgroup root. Where cgroups nest, a scheduler wins over what it starts: a container in a Slurm job
 * is that job. Of two batch schedulers, the outer one wins.
 */
export function classify(path: string): Placement {
  const parts = path.split("/").filter(Boolean);
  const first = (pattern: RegExp): string | undefined => parts.map((part) => pattern.exec(part)?.[1]).find(Boolean);

  const job = outermostJob(path);
  if (job) return job;
  const slot = CONDOR_SLOT.exec(path)?.[1];
  if (slot) return { kind: "condor", id: slot };
  const application = YARN_APPLICATION.exec(path)?.[1];
  if (application) return { kind: "yarn", id: `application_${application}` };
  const pod = first(POD);
  if (pod) return { kind: "pod", id: pod.replaceAll("_", "-") };
  const [, allocation, group] = NOMAD_TASK.exec(path) ?? [];
  if (allocation && group) return { kind: "nomad", id: `${allocation}/${group}`, group };
  const ecs = ECS_TASK.exec(path)?.[1];
  if (ecs) return { kind: "ecs", id: ecs };
  const container = first(CONTAINER);
  if (container) return { kind: "container", id: container };
  const lxc = LXC_CONTAINER.exec(path)?.[1];
  if (lxc) return { kind: "lxc", id: lxc };
  const machine = MACHINE.exec(path)?.slice(1).find(Boolean);
  if (machine) return { kind: "machine", id: unescapeUnit(machine).replace(LIBVIRT_PREFIX, "") };
  const unit = parts.find((part) => !part.endsWith(".slice"));
  // The logins inside a service are not this host's users.
  const user = parts[0] === "user.slice" || !UNIT.test(unit ?? "") ? first(/^user-(\d+)\.slice$/) : undefined;
  if (user) return { kind: "user", id: user };
  // systemd puts an underscore before a name that could clash with one of the kernel's files.
  if (unit && UNIT.test(unit)) return { kind: "systemd", id: unit.replace(/^_/, "") };
  return { kind: "cgroup", id: `/${parts.join("/")}` };
}

/** systemd writes each byte that a unit's name may not hold as \xNN. Those of control characters stay so. */
function unescapeUnit(name: string): string {
  return name.replace(/(?:\\x[0-9a-f]{2})+/g, (escapes) => {
    const text = Buffer.from(escapes.replaceAll("\\x", ""), "hex").toString();
    return /[\p{C}\ufffd]/u.test(text) ? escapes : text;
  });
}

function outermostJob(path: string): Job | undefined {
  const jobs = JOBS.flatMap(([kind, pattern]): Job[] => {
    const match = pattern.exec(path);
    if (!match) return [];
    const own = path.slice(0, match.index + match[0].length);
    const uid = /\/uid_(\d+)\/[^/]+$/.exec(own)?.[1];
    return [{ kind, id: match[1] ?? match[2] ?? "", path: own, uid: uid ? Number(uid) : null }];
  });
  return jobs.sort((a, b) => a.path.length - b.path.length)[0];
}
