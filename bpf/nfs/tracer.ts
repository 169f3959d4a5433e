import { closeSync, existsSync } from "node:fs";
import { release } from "node:os";
import { formatIp } from "../../base/ip.ts";
import { addon, hasErrno } from "../addon.ts";
import { attachFailure } from "../failures.ts";
import { ancestorsOf } from "../flows/accounts.ts";
import { layoutOf } from "../flows/layout.ts";
import { Ring } from "../flows/ring.ts";
import { State } from "../flows/state.ts";
import { BpfObject } from "../object.ts";
import { KernelError, type SocketOwner } from "../types.ts";

const LAYOUT = layoutOf("nfs");
const { constant, offsetOf, sizeOf } = LAYOUT;

/** Each program, and its tracepoint's names, newest first. */
const HOOKS = [
  ["rackscope_start", "nfs_initiate_read"],
  ["rackscope_start", "nfs_initiate_write"],
  ["rackscope_dirty", "writeback_dirty_folio", "writeback_dirty_page"],
  ["rackscope_xmit", "xprt_transmit"],
  ["rackscope_end", "rpc_task_end"],
] as const;
const KERNEL_TYPES = "/sys/kernel/btf/vmlinux";
const KERNEL_REMEDY =
  "Use a kernel whose own BTF describes NFS's types, with CONFIG_DEBUG_INFO_BTF and CONFIG_BPF_EVENTS, as Debian 12's.";

/** What some requests have in common. */
export interface NfsOrigin {
  server: string;
  /** Both are null for what is no read or write. The device is major:minor, as in mountinfo. */
  device: string | null;
  uid: number | null;
  /** Null where the process was not seen. */
  process: SocketOwner | null;
}

/** Times are on CLOCK_MONOTONIC. Bytes are the call's and the reply's, without the packets' headers. */
export type VisitRequest = (origin: NfsOrigin, fromUs: number, toUs: number, sent: number, received: number) => void;

/** nfs.bpf.c, loaded. Open a sampler first, as that explains missing privileges. Its calls throw KernelError. */
export class NfsTracer {
  readonly object: BpfObject;
  readonly #state: State;
  readonly #ring: Ring;
  readonly #links: number[] = [];
  #sessions = 0n;

  constructor() {
    this.object = load();
    this.#state = new State(this.object.map(".bss"), LAYOUT);
    const words = sizeOf("nfs_request") / 4;
    this.#ring = new Ring(this.#state, "ring", this.object.map("requests"), constant("NFS_REQUESTS"), words);
  }

  /** All or nothing. */
  attach(): void {
    if (this.#links.length > 0) return;
    this.#ring.drain(() => {});
    this.#state.set("session", ++this.#sessions);
    try {
      for (const [program, ...names] of HOOKS) this.#links.push(attachTo(names, this.object.program(program)));
    } catch (error) {
      this.detach();
      throw error;
    }
  }

  detach(): void {
    for (const link of this.#links.splice(0)) closeSync(link);
    this.object.releaseMemory();
  }

  /** Visits the requests that have ended since the last call. Within one call, equal origins are one object. */
  drain(visit: VisitRequest): void {
    const place = (field: string): number => offsetOf("nfs_request", field) / 4;
    const [who, ended, took] = [place("who"), place("ended_ns"), place("took_us")];
    const [sent, received] = [place("sent_bytes"), place("received_bytes")];
    // The fields before the time are the origin. Its words are compared, as making a key would cost more than all else.
    const origins = new Map<number, { head: Uint32Array; origin: NfsOrigin }[]>();
    this.#ring.drain((words, at) => {
      const hint = (words[at + who] as number) >> 2;
      const alike = origins.get(hint) ?? [];
      let known = alike.find(({ head }) => startsAt(head, words, at));
      if (!known) {
        const head = words.slice(at, at + ended);
        known = { head, origin: this.#originOf(Buffer.from(head.buffer)) };
        origins.set(hint, [...alike, known]);
      }
      const toUs = ((words[at + ended + 1] as number) * 2 ** 32 + (words[at + ended] as number)) / 1000;
      const fromUs = toUs - (words[at + took] as number);
      visit(known.origin, fromUs, toUs, words[at + sent] as number, words[at + received] as number);
    });
  }

  close(): void {
    this.detach();
    this.object.close();
  }

  #originOf(head: Buffer): NfsOrigin {
    const at = (field: string): number => offsetOf("nfs_request", field);
    const server = formatIp(head.subarray(at("server"), at("ended_ns")));
    const [kind, number] = [head.readUInt32LE(at("kind")), head.readUInt32LE(at("device"))];
    if (kind === constant("NFS_OTHER")) return { server, device: null, uid: null, process: null };
    const device = `${number >>> 20}:${number & 0xfffff}`;
    if (kind === constant("NFS_OF_USER")) return { server, device, uid: head.readUInt32LE(at("who")), process: null };
    const process = this.#callerOf(head.subarray(at("who"), at("server")));
    return { server, device, uid: process?.uid ?? null, process };
  }

  #callerOf(key: Buffer): SocketOwner | null {
    const at = (field: string): number => offsetOf("nfs_caller", field);
    const record = Buffer.alloc(sizeOf("nfs_caller"));
    if (!addon().readEntry(this.object.map("callers"), key, record)) return null;
    const cgroupId = record.readBigUInt64LE(at("cgroup_id"));
    return {
      kind: "socket",
      cgroupId,
      ancestorIds: ancestorsOf(record.subarray(at("lineage")), cgroupId),
      uid: record.readUInt32LE(at("uid")),
      pid: record.readUInt32LE(at("pid")),
      thread: record.toString("utf8", at("name"), at("cgroup_id")).split("\0", 1)[0] ?? "",
      createdMs: Number(record.readBigUInt64LE(at("seen_ns")) / 1_000_000n),
      netns: 0,
      socket: null,
    };
  }
}

function startsAt(head: Uint32Array, words: Uint32Array, at: number): boolean {
  for (let word = 0; word < head.length; word++) if (head[word] !== words[at + word]) return false;
  return true;
}

function load(): BpfObject {
  try {
    return new BpfObject("nfs", { programs: HOOKS.map(([program]) => program) });
  } catch (error) {
    if (!(error instanceof KernelError) || error.code === "no-addon") throw error;
    // The sampler has loaded, so what was refused is libbpf's search for NFS's types in the modules' BTF.
    const refusal = `Linux ${release()} describes NFS's types only in its modules, whose BTF takes CAP_SYS_ADMIN.`;
    const reason = error.code === "no-privileges" ? refusal : error.message;
    const cause = existsSync(KERNEL_TYPES) ? reason : `Linux ${release()} has no ${KERNEL_TYPES}.`;
    throw new KernelError("load-failed", cause, KERNEL_REMEDY);
  }
}

function attachTo(names: readonly string[], program: number): number {
  for (const name of names) {
    try {
      return addon().attachTracepoint(program, name);
    } catch (error) {
      if (!hasErrno(error, "ENOENT")) throw attachFailure(`the tracepoint ${name}`, error, KERNEL_REMEDY);
    }
  }
  throw new KernelError("attach-failed", `Linux ${release()} has no tracepoint ${names[0]}.`, KERNEL_REMEDY);
}
