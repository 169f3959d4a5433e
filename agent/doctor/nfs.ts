import { counted, listed } from "../../base/wording.ts";
import { NfsTracer } from "../../bpf/nfs/tracer.ts";
import { readText } from "../host/files.ts";
import type { HostSampler } from "../host-sampler.ts";
import { hasNfsClient, type NfsMount, nfsMounts } from "../nfs/mounts.ts";
import { type Check, failed, ok, warn } from "./verdicts.ts";

/** Tries the tracer wherever the NFS client is loaded, since an automounter may have nothing mounted just now. */
export function nfsChecks({ nfs }: Pick<HostSampler, "nfs">): Check[] {
  if (!hasNfsClient()) return [];
  if (!nfs) return [warn("nfs", "NFS cannot be traced without cgroup v2.", "See the check of cgroups.")];
  let tracer: NfsTracer | undefined;
  try {
    tracer = new NfsTracer();
    tracer.attach();
    // With hidepid, only its own can be read.
    return [mountsCheck(nfsMounts(readText("/proc/1/mountinfo") ?? readText("/proc/self/mountinfo") ?? ""))];
  } catch (error) {
    const check = failed("nfs", error, "warn");
    return [{ ...check, message: `NFS cannot be traced, so all of it stays with kernel:nfs. ${check.message}` }];
  } finally {
    tracer?.close();
  }
}

export function mountsCheck(mounts: NfsMount[]): Check {
  const sourcesOf = (some: NfsMount[]): string[] => [...new Set(some.map(({ source }) => source))];
  const unseen = sourcesOf(mounts.filter(({ usesNfsPort }) => !usesNfsPort));
  if (unseen.length === 0) {
    return ok(
      "nfs",
      `Reads and writes are traced to their users and tasks, on ${counted(sourcesOf(mounts).length, "mount")}.`,
    );
  }
  const message = `Only TCP and UDP to port 2049 are traced to users and tasks, which leaves out ${listed(unseen)}.`;
  return warn("nfs", message, "To see what each user of such a mount reads and writes, ask its server.");
}
