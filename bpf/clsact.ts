// For kernels without TCX. A filter outlives its process, so each has a handle whose holder can be seen to be alive.
import { closeSync } from "node:fs";
import { addon, type Filter, hasErrno } from "./addon.ts";
import type { Link } from "./links.ts";
import { KernelError } from "./types.ts";

/** "rs" in ASCII, far from the small handles that other tools pick. */
const HANDLES = Array.from({ length: 8 }, (_, seat) => 0x7273_0000 + seat);
/** A priority holds filters of one kind and protocol, so another tool may have closed the first to us. */
const PRIORITIES = [1, 2, 3, 4];
const INGRESS = 1;
const EGRESS = 2;

/** Returns a descriptor that holds the handle, or undefined where a live process has it. */
function claim(ifindex: number, handle: number): number | undefined {
  try {
    return addon().claimName(`rackscope/clsact/${ifindex}/${handle.toString(16)}`);
  } catch (error) {
    if (hasErrno(error, "EADDRINUSE")) return undefined;
    throw error;
  }
}

function remove(filter: Filter): void {
  try {
    addon().removeFilter(filter);
  } catch (error) {
    // The filter, its qdisc or its interface is gone, or the priority is another tool's.
    if (!hasErrno(error, "ENOENT", "EINVAL", "ENODEV")) throw error;
  }
}

function removeAll(ifindex: number, handle: number): void {
  for (const point of [INGRESS, EGRESS]) {
    for (const priority of PRIORITIES) remove({ ifindex, point, handle, priority });
  }
}

/** Removes the filters of processes that were killed. */
export function removeStaleFilters({ ifindex }: Pick<Link, "ifindex">): void {
  for (const handle of HANDLES) {
    const held = claim(ifindex, handle);
    if (held === undefined) continue;
    try {
      removeAll(ifindex, handle);
    } finally {
      closeSync(held);
    }
  }
}

/** The newest filter of a priority runs first. */
function addFirst(place: Omit<Filter, "priority">, program: number): void {
  for (const priority of PRIORITIES) {
    try {
      addon().addFilter({ ...place, priority }, program);
      return;
    } catch (error) {
      if (!hasErrno(error, "EINVAL") || priority === PRIORITIES.at(-1)) throw error;
    }
  }
}

/** The qdisc is never deleted: another tool may have put its own filters there since. */
export function attachClsact(
  { name, ifindex }: Pick<Link, "name" | "ifindex">,
  programs: Record<"ingress" | "egress", number>,
): () => void {
  for (const handle of HANDLES) {
    const held = claim(ifindex, handle);
    if (held === undefined) continue;
    const detach = (): void => {
      try {
        removeAll(ifindex, handle);
      } finally {
        closeSync(held);
      }
    };
    try {
      removeAll(ifindex, handle);
      addon().createClsact(ifindex);
      // Egress goes first: `tc` lists all of an ingress qdisc's filters under the hook that was last named.
      addFirst({ ifindex, point: EGRESS, handle }, programs.egress);
      addFirst({ ifindex, point: INGRESS, handle }, programs.ingress);
      return detach;
    } catch (error) {
      detach();
      // An ingress qdisc takes egress filters as its own, where the handle is then already in use.
      if (!hasErrno(error, "EEXIST")) throw error;
      throw new KernelError(
        "attach-failed",
        `${name} has an ingress qdisc, which has no egress hook and leaves no room for clsact.`,
        "Move its filters to a clsact qdisc, which takes the same ones, or use Linux 6.6 or later.",
      );
    }
  }
  throw new KernelError(
    "attach-failed",
    `${HANDLES.length} rackscope processes are already attached to ${name}.`,
    "Stop one of them.",
  );
}
