// Who holds each RDMA port's queue pairs, from the netlink dump that `rdma resource show qp` prints.
import { closeSync, read, write } from "node:fs";
import { promisify } from "node:util";
import { openRdmaNetlink } from "../../bpf/rdma.ts";

/** From <rdma/rdma_netlink.h>. */
const COMMANDS = { devices: (5 << 10) + 1, queuePairs: (5 << 10) + 10 };
const FIELDS = { index: 1, name: 2, port: 3, table: 19, entry: 20, type: 26, pid: 28, module: 29 };
const REQUEST_A_DUMP = 0x301;
const [ERROR, DONE] = [2, 3];
const HEAD_BYTES = 16;
/** Every port has these two, for its management. */
const LAST_MANAGEMENT_TYPE = 1;
/** The driver may ask its firmware about each. */
const MAX_QUEUE_PAIRS = 16_384;

export interface QueuePair {
  device: string;
  /** Null until it is bound to one. */
  port: number | null;
  /** A process, a kernel module, or null for a process in a pid namespace that this one cannot see. */
  holder: number | string | null;
}

/** `whole` is false where there were too many to list. Rejects where the kernel does not answer. */
export async function listQueuePairs(): Promise<{ pairs: QueuePair[]; whole: boolean }> {
  const socket = openRdmaNetlink();
  const pairs: QueuePair[] = [];
  try {
    const devices: { index: number; name: string }[] = [];
    for await (const about of dump(socket, COMMANDS.devices))
      devices.push({ index: about.get(FIELDS.index)?.readUInt32LE() ?? 0, name: textOf(about.get(FIELDS.name)) ?? "" });
    for (const { index, name: device } of devices) {
      for await (const part of dump(socket, COMMANDS.queuePairs, index)) {
        for (const [type, bytes] of fieldsOf(part.get(FIELDS.table) ?? Buffer.alloc(0))) {
          const pair = new Map(type === FIELDS.entry ? fieldsOf(bytes) : []);
          if ((pair.get(FIELDS.type)?.[0] ?? 0) <= LAST_MANAGEMENT_TYPE) continue;
          const holder = pair.get(FIELDS.pid)?.readUInt32LE() || textOf(pair.get(FIELDS.module)) || null;
          pairs.push({ device, port: pair.get(FIELDS.port)?.readUInt32LE() ?? null, holder });
        }
        if (pairs.length > MAX_QUEUE_PAIRS) return { pairs, whole: false };
      }
    }
    return { pairs, whole: true };
  } finally {
    closeSync(socket);
  }
}

/** The kernel makes each part of a dump during the call that asks for it, so these run off the agent's thread. */
async function* dump(socket: number, command: number, index?: number): AsyncGenerator<Map<number, Buffer>> {
  const request = Buffer.alloc(HEAD_BYTES + (index === undefined ? 0 : 8));
  request.writeUInt32LE(request.length);
  request.writeUInt16LE(command, 4);
  request.writeUInt16LE(REQUEST_A_DUMP, 6);
  if (index !== undefined)
    request.set(new Uint8Array(Uint32Array.of(8 | (FIELDS.index << 16), index).buffer), HEAD_BYTES);
  await promisify(write)(socket, request);
  for (const answer = Buffer.alloc(32_768); ; ) {
    const { bytesRead } = await promisify(read)(socket, answer, 0, answer.length, null);
    for (let at = 0; at < bytesRead; at += aligned(Math.max(HEAD_BYTES, answer.readUInt32LE(at)))) {
      const type = answer.readUInt16LE(at + 4);
      const body = answer.subarray(at + HEAD_BYTES, at + answer.readUInt32LE(at));
      const status = (type === DONE || type === ERROR) && body.length >= 4 ? body.readInt32LE() : 0;
      if (status < 0) throw new Error(`the kernel answered with error ${-status}`);
      if (type === DONE || type === ERROR) return;
      yield new Map(fieldsOf(body));
    }
  }
}

function* fieldsOf(bytes: Buffer): Generator<[type: number, value: Buffer]> {
  for (let at = 0; at + 4 <= bytes.length; at += aligned(Math.max(4, bytes.readUInt16LE(at))))
    yield [bytes.readUInt16LE(at + 2) & 0x3fff, bytes.subarray(at + 4, at + bytes.readUInt16LE(at))];
}

function aligned(length: number): number {
  return (length + 3) & ~3;
}

function textOf(bytes: Buffer | undefined): string | undefined {
  return bytes?.toString("utf8").replace(/\0.*/s, "");
}
