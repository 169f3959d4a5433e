import { formatIp } from "../../base/ip.ts";
import { addon } from "../addon.ts";
import { KERNEL_SERVICES, type LedgerOwner } from "../types.ts";
import { constant, offsetOf, sizeOf } from "./layout.ts";
import type { State } from "./state.ts";

export interface Account {
  /** Null where no socket was found. */
  owner: LedgerOwner | null;
  peer: string | null;
  port: number;
  site: number;
  offered: boolean;
}

/** The kernel's accounts by number, each read once in its epoch. */
export class Accounts {
  readonly slots = constant("SLOTS");
  readonly #state: State;
  readonly #map: number;
  readonly #banks: Account[][] = [[], []];
  readonly #record = Buffer.alloc(sizeOf("account"));
  readonly #identityBytes = sizeOf("identity");
  /** By their identities: most accounts are opened again in every epoch, and decoding is most of their cost. */
  readonly #decoded = new Map<string, Account>();

  constructor(state: State, map: number) {
    this.#state = state;
    this.#map = map;
  }

  /** How many of a bank's accounts are taken. */
  used(bank: number): number {
    return Math.min(this.#state.get("next_slot", bank), this.slots);
  }

  /** Ask only for an account that something was charged to: its record is whole before that. */
  get(number: number): Account {
    const bank = this.#banks[Math.floor(number / this.slots)] as Account[];
    const slot = number % this.slots;
    bank[slot] ??= this.#read(number);
    return bank[slot];
  }

  free(bank: number): void {
    this.#banks[bank] = [];
    this.#state.set("next_slot", 1, bank);
  }

  #read(number: number): Account {
    const record = this.#record;
    addon().readMemory(this.#map, record, number * record.length);
    const identity = record.toString("latin1", 0, this.#identityBytes);
    const known = this.#decoded.get(identity);
    if (known) return known;
    const account = decode(record);
    if (this.#decoded.size >= 2 * this.slots) this.#decoded.clear();
    if (isAllInIdentity(account)) this.#decoded.set(identity, account);
    return account;
  }
}

/** A process's account also says when a socket was made, and a cgroup's ancestors may not be known yet. */
function isAllInIdentity({ owner }: Account): boolean {
  return owner?.kind !== "socket" || (owner.pid === 0 && owner.socket === null && owner.ancestorIds.length > 0);
}

function decode(record: Buffer): Account {
  const peer = record.subarray(at("identity.peer"), at("identity.peer") + sizeOf("address"));
  return {
    owner: ownerOf(record),
    peer: peer.some(Boolean) ? formatIp(peer) : null,
    port: record.readUInt8(at("identity.port")),
    site: record.readUInt16LE(at("identity.site")),
    offered: record.readUInt8(at("identity.offered")) > 0,
  };
}

function at(field: string): number {
  return offsetOf("account", field);
}

/** Nearest first, from the ids of a cgroup's levels from the root down. */
export function ancestorsOf(lineage: Buffer, cgroupId: bigint): bigint[] {
  const ancestorIds: bigint[] = [];
  for (let offset = 0; offset < lineage.length; offset += 8) {
    const id = lineage.readBigUInt64LE(offset);
    if (id === 0n || id === cgroupId) break;
    ancestorIds.unshift(id);
  }
  return ancestorIds;
}

function ownerOf(record: Buffer): LedgerOwner | null {
  const kind = record.readUInt8(at("identity.kind"));
  if (kind === constant("OWNER_NOBODY")) return null;
  if (kind !== constant("OWNER_SOCKET")) {
    const number = record.readUInt8(at("identity.service"));
    const service = KERNEL_SERVICES.find((name) => constant(`SERVICE_${name.toUpperCase()}`) === number);
    return service ? { kind: "kernel", service } : { kind: "overflow" };
  }
  const cgroupId = record.readBigUInt64LE(at("identity.cgroup_id"));
  const cookie = record.readBigUInt64LE(at("identity.cookie"));
  const ancestorIds = ancestorsOf(record.subarray(at("lineage"), at("lineage") + sizeOf("lineage")), cgroupId);
  const socket = {
    cookie,
    peerWord: record.readUInt32LE(at("address.peer_word")),
    localPort: record.readUInt16LE(at("address.local_port")),
    remotePort: record.readUInt16LE(at("address.remote_port")),
    protocol: record.readUInt32LE(at("address.protocol")),
    weight: record.readUInt32LE(at("weight")),
  };
  const name = record.toString("utf8", at("identity.creator.name"), at("identity.creator.netns_cookie"));
  return {
    kind: "socket",
    cgroupId,
    ancestorIds,
    uid: record.readUInt32LE(at("identity.creator.uid")),
    pid: record.readUInt32LE(at("identity.creator.pid")),
    thread: name.split("\0", 1)[0] ?? "",
    netns: Number(record.readBigUInt64LE(at("identity.creator.netns_cookie"))),
    createdMs: Number(record.readBigUInt64LE(at("created_ns")) / 1_000_000n),
    socket: cookie === 0n ? null : socket,
  };
}
