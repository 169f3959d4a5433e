import { closeSync, constants, openSync } from "node:fs";
import { addon, hasErrno } from "./addon.ts";
import { attachClsact } from "./clsact.ts";
import { attachFailure } from "./failures.ts";
import type { Link } from "./links.ts";

export type Detach = () => void;

export interface PortPrograms {
  ingress: number;
  egress: number;
}

/** From enum bpf_attach_type. */
export const CGROUP_INGRESS = 0;
export const CGROUP_EGRESS = 1;
export const CGROUP_SOCKET_CREATE = 2;
const TCX_INGRESS = 46;
const TCX_EGRESS = 47;
/** With no program named, it means before them all: an earlier one could end the chain. */
const BPF_F_BEFORE = 8;

/** Asks for a link to interface 0, which never exists. Only a kernel with TCX gets as far as looking for it. */
export function hasTcx(tcProgram: number): boolean {
  try {
    closeSync(addon().createLink(tcProgram, 0, TCX_INGRESS, 0));
    return true;
  } catch (error) {
    return hasErrno(error, "ENODEV");
  }
}

/** Runs every step, or undoes those that ran. */
export function attachAll(steps: (() => Detach)[]): Detach {
  const attached: Detach[] = [];
  const detach = (): void => {
    const undo = attached.pop();
    if (!undo) return;
    // One that fails must not leave the others attached.
    try {
      undo();
    } finally {
      detach();
    }
  };
  try {
    for (const step of steps) attached.push(step());
  } catch (error) {
    detach();
    throw error;
  }
  return detach;
}

/** A link lasts as long as its descriptor, so the kernel detaches it when the process dies. */
function createLink(program: number, target: number, attachType: number, flags: number): Detach {
  const link = addon().createLink(program, target, attachType, flags);
  return () => closeSync(link);
}

export function attachPort(link: Pick<Link, "name" | "ifindex">, programs: PortPrograms): Detach {
  try {
    if (!hasTcx(programs.ingress)) return attachClsact(link, programs);
    return attachAll([
      () => createLink(programs.ingress, link.ifindex, TCX_INGRESS, BPF_F_BEFORE),
      () => createLink(programs.egress, link.ifindex, TCX_EGRESS, BPF_F_BEFORE),
    ]);
  } catch (error) {
    const remedy = "Check that it exists and, before Linux 6.6, that the sch_ingress and cls_bpf modules can load.";
    throw attachFailure(link.name, error, remedy);
  }
}

/** Attaches beside any other programs, for the cgroup and all below it. */
export function attachCgroup(folder: string, program: number, attachType: number): Detach {
  let cgroup: number | undefined;
  try {
    cgroup = openSync(folder, constants.O_RDONLY | constants.O_DIRECTORY);
    return createLink(program, cgroup, attachType, 0);
  } catch (error) {
    const remedy = hasErrno(error, "EPERM")
      ? "Another tool holds this cgroup's hook for itself alone: `bpftool cgroup tree` shows which."
      : "Give --cgroup-root a folder of the cgroup v2 mount, which `findmnt -t cgroup2` shows.";
    throw attachFailure(`the cgroup ${folder}`, error, remedy);
  } finally {
    if (cgroup !== undefined) closeSync(cgroup);
  }
}
