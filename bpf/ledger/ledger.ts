import { statSync } from "node:fs";
import { attachAll, attachCgroup, attachPort, CGROUP_EGRESS, CGROUP_INGRESS, type Detach, hasTcx } from "../attach.ts";
import { findLink, type Link } from "../links.ts";
import { postJanitor } from "./janitor.ts";
import { LedgerPrograms } from "./programs.ts";
import type { KernelLedger } from "./types.ts";

/** From enum bpf_attach_type. */
export const CGROUP_SOCKET_CREATE = 2;

/** Loads the programs, and attaches nothing until `configure`. With no cgroup root, only the ports are counted. */
export function openKernelLedger(cgroupRoot: string | null): KernelLedger {
  const programs = new LedgerPrograms(cgroupRoot === null ? null : statSync(cgroupRoot, { bigint: true }).ino);
  /** By interface index: an interface that is made anew has another. */
  const ports = new Map<number, Detach>();
  let detachSockets: Detach | undefined;

  function attachLink(link: Link): Detach {
    const port = programs.portFor(link);
    const attach = (): Detach => attachPort(link, port);
    return hasTcx(port.ingress) ? attach() : attachAll([() => postJanitor(link.name), attach]);
  }

  function attachSockets(folder: string): Detach {
    const hooks = { ledger_create: CGROUP_SOCKET_CREATE, ledger_recv: CGROUP_INGRESS, ledger_send: CGROUP_EGRESS };
    return attachAll(
      Object.entries(hooks).map(
        ([name, hook]) =>
          () =>
            attachCgroup(folder, programs.object.program(name), hook),
      ),
    );
  }

  return {
    configure({ interfaces, sites, peers }) {
      const links = interfaces.flatMap((name) => findLink(name) ?? []);
      if (links[0]) programs.setRoutes(peers, links[0]);
      programs.setSites(sites);
      for (const [ifindex, detach] of ports) {
        if (links.some((link) => link.ifindex === ifindex)) continue;
        ports.delete(ifindex);
        detach();
      }
      for (const link of links) {
        if (!ports.has(link.ifindex)) ports.set(link.ifindex, attachLink(link));
      }
      if (cgroupRoot !== null) detachSockets ??= attachSockets(cgroupRoot);
    },
    drain: () => programs.drain(),
    close() {
      try {
        detachSockets?.();
        for (const detach of ports.values()) detach();
      } finally {
        detachSockets = undefined;
        ports.clear();
        programs.object.close();
      }
    },
  };
}
