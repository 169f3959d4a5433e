// From what the kernel knows of a socket to the user, program and cgroup that are charged for it.
import type { OwnerCount, SocketOwner } from "../../bpf/types.ts";
import type { Cause } from "../nfs/requests.ts";
import { Recent } from "../tasks/recent.ts";
import type { CgroupOwner, Charge } from "./book.ts";
import { Holders } from "./holders.ts";
import { liveCgroups, pace, programOf, sharesKernelPids, uidOf } from "./processes.ts";
import { SOME_CONTAINER } from "./relays.ts";

const MAX_PROCESSES = 8192;
/** A process may rename itself, or run another program. */
const NAME_LIFETIME_MS = 30_000;
const CANDIDATES_LIFETIME_MS = 1000;
/** The program of a socket whose creator was not seen, and whose holder was not found. */
const UNKNOWN = "unknown";

export class Attribution {
  private readonly programs = new Recent<string, { program: string; readMs: number }>(MAX_PROCESSES);
  private readonly pidsAreOurs = sharesKernelPids();
  private readonly holders: Holders;
  private readonly cgroupRoot: string;
  private present = { cgroups: [] as CgroupOwner[], staleMs: 0 };

  constructor(cgroupRoot: string) {
    this.cgroupRoot = cgroupRoot;
    this.holders = new Holders(cgroupRoot);
  }

  /** A charge for each count, in order. */
  async charge(counts: OwnerCount[]): Promise<Charge[]> {
    await this.holders.learn(
      counts.flatMap(({ owner }) =>
        owner.kind === "socket" && owner.socket ? [{ socket: owner.socket, cgroupId: owner.cgroupId }] : [],
      ),
    );
    const charges: Charge[] = [];
    for (const { owner, ...bytes } of counts) {
      await pace();
      const who = owner.kind === "socket" ? await this.identify(owner) : { owner, program: "", netns: 0 };
      charges.push({ ...who, ...bytes });
    }
    return charges;
  }

  /** The cgroups that have processes now. The root is left out, as the kernel's threads are always there. */
  async candidates(): Promise<CgroupOwner[]> {
    const startMs = performance.now();
    if (startMs < this.present.staleMs) return this.present.cgroups;
    const cgroups: CgroupOwner[] = [];
    for (const { cgroupId, isRoot, pids } of await liveCgroups(this.cgroupRoot)) {
      await pace();
      if (!isRoot) cgroups.push({ kind: "cgroup", cgroupId, ancestorIds: [], uid: uidOf(pids.at(-1) ?? 0) ?? 0 });
    }
    // A large tree is walked less often, so that the walks take at most a hundredth of the time.
    const lifetimeMs = Math.max(CANDIDATES_LIFETIME_MS, 100 * (performance.now() - startMs));
    this.present = { cgroups, staleMs: startMs + lifetimeMs };
    return cgroups;
  }

  /** Who is charged for some reads or writes on NFS. */
  async payerOf({ process, uid }: Cause): Promise<Pick<Charge, "owner" | "program">> {
    if (process) return this.identify(process);
    return { owner: { kind: "kernel", service: "nfs", uid: uid ?? undefined }, program: "" };
  }

  private async identify(creator: SocketOwner): Promise<Pick<Charge, "owner" | "program" | "netns">> {
    const { cgroupId, ancestorIds } = creator;
    const holder = creator.socket ? this.holders.of(creator.socket) : undefined;
    const netns = creator.netns || (holder?.contained ? SOME_CONTAINER : 0);
    if (holder?.process) {
      const { program, cgroupId } = holder.process;
      return { owner: { kind: "cgroup", cgroupId, ancestorIds: [], uid: holder.uid }, program, netns };
    }
    // An old socket's uid reads as 0 in a rootless container; and an accepted socket has the uid that accepted it.
    const uid = holder?.uid || creator.uid;
    return { owner: { kind: "cgroup", cgroupId, ancestorIds, uid }, program: await this.programOf(creator), netns };
  }

  private async programOf({ pid, uid, thread, createdMs }: SocketOwner): Promise<string> {
    if (!pid || !this.pidsAreOurs) return thread || UNKNOWN;
    const key = `${pid} ${uid} ${thread}`;
    const known = this.programs.get(key);
    if (known && performance.now() - known.readMs < NAME_LIFETIME_MS) return known.program;
    const program = (await programOf(pid, createdMs)) || known?.program || thread || UNKNOWN;
    this.programs.set(key, { program, readMs: performance.now() });
    return program;
  }
}
