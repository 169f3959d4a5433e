// The sums of one open period.

import { compareNames, OTHER } from "../../base/names.ts";
import type { Owner, OwnerCount, PortCount } from "../../bpf/types.ts";
import { LEDGER_LIMITS, type LedgerPeriod, mergeRows, type PortTotal } from "../../events/wan/period.ts";
import type { TaskIdentity } from "../tasks/namer.ts";
import { partOf, type Slice } from "./periods.ts";
import { type NamespacedRow, seeThroughRelays } from "./relays.ts";

const MAX_ACCOUNTS = 16_384;
/** The user and the program of the kernel's own traffic. */
const KERNEL = "kernel";
/** Where there are too many candidates, what a scheduler placed or a person ran comes before the host's services. */
const TASK_ORDER = ["slurm:", "k8s:", "container:", "user:", "cgroup:", "systemd:"];

/** Candidates are listed unless less than this share of the kernel's bytes is left with it. */
const UNTRACED_SHARE = 0.02;

export type CgroupOwner = Extract<Owner, { kind: "cgroup" }>;
export type NameTasks = (owners: Owner[]) => TaskIdentity[];

export interface Charge extends Omit<OwnerCount, "owner"> {
  owner: Owner;
  program: string;
  /** 0 where it is unknown. */
  netns: number;
  /** For the kernel's bytes that were traced to an NFS mount's reads and writes. */
  mount?: string;
}

export class Book {
  private readonly accounts = new Map<string, Charge>();
  private readonly ports = new Map<string, PortTotal>();
  private readonly present = new Map<bigint, CgroupOwner>();

  /** Adds a slice of one reading. */
  add(charges: Charge[], ports: PortCount[], slice: Pick<Slice, "from" | "to">): void {
    for (const charge of charges) {
      const account = this.accountOf(charge);
      account.ingressBytes += partOf(charge.ingressBytes, slice);
      account.egressBytes += partOf(charge.egressBytes, slice);
    }
    for (const port of ports) {
      for (const direction of DIRECTIONS) {
        const key = `${direction} ${port.site}`;
        const total = this.ports.get(key) ?? { remoteSite: port.site, direction, bytes: 0, packets: 0 };
        total.bytes += partOf(port[`${direction}Bytes`], slice);
        total.packets += partOf(port[`${direction}Packets`], slice);
        if (total.bytes > 0 || total.packets > 0) this.ports.set(key, total);
      }
    }
  }

  /** These had processes while the kernel was sending or receiving for itself. */
  addCandidates(cgroups: CgroupOwner[]): void {
    for (const cgroup of cgroups) if (this.present.size < MAX_ACCOUNTS) this.present.set(cgroup.cgroupId, cgroup);
  }

  /** Tasks are named only now, when the names of those that began in the period have been learnt. */
  close(name: NameTasks): Pick<LedgerPeriod, "rows" | "ports" | "candidates"> {
    const accounts = [...this.accounts.values()];
    const identities = name([...accounts.map(({ owner }) => owner), ...this.present.values()]);
    const rows = accounts.flatMap((account, at): NamespacedRow[] => {
      const { owner, site: remoteSite, netns, peer, mount, offered } = account;
      const nobody = owner.kind === "kernel" ? KERNEL : OTHER;
      const who = {
        user: identities[at]?.user ?? nobody,
        program: owner.kind === "cgroup" ? account.program : nobody,
        task: identities[at]?.task ?? OTHER,
      };
      return DIRECTIONS.map((direction) => ({
        ...who,
        remoteSite,
        direction,
        bytes: account[`${direction}Bytes`],
        peer: peer ?? OTHER,
        ...(mount !== undefined && { mount }),
        netns,
        offered,
      }));
    });
    return {
      rows: mergeRows(
        seeThroughRelays(rows).flatMap(({ netns: _, offered: __, ...row }) => (row.bytes > 0 ? row : [])),
      ),
      ports: [...this.ports.values()],
      candidates: isTraced(accounts) ? [] : candidatesOf(identities.slice(accounts.length)),
    };
  }

  private accountOf(charge: Charge): Charge {
    const { owner, program, netns, site, peer, mount, offered } = charge;
    const who = owner.kind === "cgroup" ? [`${owner.cgroupId}`, owner.uid, program, netns] : [owner];
    const key = JSON.stringify([site, peer, mount, offered, ...who]);
    const known = this.accounts.get(key);
    if (known) return known;
    if (this.accounts.size >= MAX_ACCOUNTS / 2 && peer) return this.accountOf({ ...charge, peer: null });
    if (this.accounts.size >= MAX_ACCOUNTS && (owner.kind === "cgroup" || (owner.kind === "kernel" && mount))) {
      return this.accountOf({ ...charge, owner: { kind: "overflow" }, netns: 0, mount: mount && OTHER });
    }
    const account = { ...charge, ingressBytes: 0, egressBytes: 0 };
    this.accounts.set(key, account);
    return account;
  }
}

const DIRECTIONS = ["ingress", "egress"] as const;

function isTraced(accounts: Charge[]): boolean {
  const bytesOf = (wanted: (account: Charge) => boolean): number =>
    accounts.reduce((sum, one) => (wanted(one) && !one.offered ? sum + one.ingressBytes + one.egressBytes : sum), 0);
  return bytesOf(({ owner }) => owner.kind === "kernel") < UNTRACED_SHARE * bytesOf(({ mount }) => mount !== undefined);
}

function candidatesOf(identities: TaskIdentity[]): LedgerPeriod["candidates"] {
  const rank = (task: string): number => TASK_ORDER.findIndex((kind) => task.startsWith(kind));
  const users = new Map<string, string>();
  // A job's own processes say more of its user than the helper that root runs beside them.
  for (const { task, user } of identities) if ((users.get(task) ?? "root") === "root") users.set(task, user ?? "root");
  return [...users]
    .map(([task, user]) => ({ task, user }))
    .sort((a, b) => rank(a.task) - rank(b.task) || compareNames(a.task, b.task))
    .slice(0, LEDGER_LIMITS.candidates);
}
