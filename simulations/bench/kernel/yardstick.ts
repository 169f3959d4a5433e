import { addon } from "../../../bpf/addon.ts";
import { BpfObject } from "../../../bpf/object.ts";
import type { KernelWindow, RemoteSite } from "../../../bpf/types.ts";

export const FLOW_COUNTS = [1, 10_000];
const NO_CONTEXT = new Uint8Array();
export const FLOOD_MAC = "02:00:00:00:00:01";
export const FLOOD_PORT = 5001;
const BATCHES = 5;
const PEERS_PER_RACK = 40;
const REPEAT = 20_000;
/** A single run that takes longer was interrupted. */
const LONGEST_RUN_NS = 2000;

export function loadYardstick(): BpfObject {
  return new BpfObject("yardstick", { programs: ["empty", "clock_only", "socket_empty", "drive_tcp", "flood"] });
}

/** The next packet is the first flow's second. */
export function setDrive(yardstick: BpfObject, flows: number, { floodIfindex = 0, outbound = false } = {}): void {
  addon().writeMemory(yardstick.map(".bss"), Uint32Array.of(flows, floodIfindex, flows, 0, Number(outbound)), 0);
}

/** Every frame's peer is in it. */
export const FAR_SITE: RemoteSite = { name: "far", prefixes: ["10.0.0.0/8", "fd00:1::/32"] };

export function openWindow(): KernelWindow {
  return { startNs: process.hrtime.bigint(), intervalUs: 1000, buckets: 2000 };
}

const hex = (text: string): Buffer => Buffer.from(text.replace(/[ :]/g, ""), "hex");

function ipv4Frame(protocol: number, body: Buffer, peer: number): Buffer {
  const header = hex("4500 0000 0000 4000 4000 0000 0a010000 0a020001");
  header.writeUInt16BE(header.length + body.length, 2);
  header.writeUInt8(protocol, 9);
  header.writeUInt16BE(peer, 14);
  let sum = 0;
  for (let at = 0; at < header.length; at += 2) sum += header.readUInt16BE(at);
  header.writeUInt16BE(0xffff - (sum % 0xffff), 10);
  return Buffer.concat([hex(`${FLOOD_MAC} 020000000002 0800`), header, body]);
}

/** A full-sized TCP segment from a flow's own peer. Each rack of peers has a /24 and a /64. */
export function tcpFrame(version: 4 | 6, flow: number): Buffer {
  const rack = Math.floor(flow / PEERS_PER_RACK);
  const peer = rack * 256 + (flow % PEERS_PER_RACK);
  const segment = Buffer.concat([hex("9c40 1389 00000000 00000000 8010 0100")], 32 + 1448);
  if (version === 4) return ipv4Frame(6, segment, peer);
  const header = hex("60000000 05c8 0640 fd000001 0a010000 00000000 0a010000 fd000002 00000000 00000000 00000001");
  header.writeUInt8(rack, 14);
  header.writeUInt16BE(peer, 22);
  return Buffer.concat([hex(`${FLOOD_MAC} 020000000002 86dd`), header, segment]);
}

/** The same flow's frame on its way out. It is for IPv4. */
export function reversed(frame: Buffer): Buffer {
  const swapped = (at: number, bytes: number): Buffer[] =>
    [at + bytes, at].map((from) => frame.subarray(from, from + bytes));
  return Buffer.concat([frame.subarray(0, 26), ...swapped(26, 4), ...swapped(34, 2), frame.subarray(38)]);
}

export function runOnce(program: number, frame: Buffer): number {
  return addon().testRun(program, frame, NO_CONTEXT, 1).meanNs;
}

/** A 200-byte datagram to 10.2.0.1. */
export function udpFrame(): Buffer {
  const datagram = Buffer.concat([hex("9c40 0000 00d0 0000")], 208);
  datagram.writeUInt16BE(FLOOD_PORT, 2);
  return ipv4Frame(17, datagram, 0);
}

/** The time of one run of a program, from the best of a few batches: the others were interrupted. */
export function timeRunsNs(program: number, frame: Buffer, repeat: number, count: number = BATCHES): number {
  const batches = Array.from({ length: count }, () => {
    const startNs = process.hrtime.bigint();
    addon().testRun(program, frame, NO_CONTEXT, repeat);
    return Number(process.hrtime.bigint() - startNs) / repeat;
  });
  return Math.min(...batches);
}

/** A tc program's time on `flows` flows in turn, the driver's own time included. `frame` is the first flow's. */
export function timeDrivenNs(
  yardstick: BpfObject,
  subject: number,
  frame: Buffer,
  flows: number,
  outbound = false,
): number {
  addon().writeBatch(yardstick.map("subject"), Uint32Array.of(0), Uint32Array.of(subject));
  setDrive(yardstick, flows, { outbound });
  return timeRunsNs(yardstick.program("drive_tcp"), frame, REPEAT);
}

/** Runs a program once on each frame, and gives the mean of the kernel's timings. */
function timeEachNs(program: number, frames: Buffer[]): number {
  const times = frames.map((frame) => runOnce(program, frame));
  const kept = times.filter((ns) => ns < LONGEST_RUN_NS);
  return kept.reduce((sum, ns) => sum + ns, 0) / kept.length;
}

/** A cgroup program's time on `frames`, above an empty one. */
export function timeSocketHookNs(yardstick: BpfObject, hook: number, frames: Buffer[]): number {
  const [frame = Buffer.alloc(0)] = frames;
  const oneFlowNs = timeRunsNs(hook, frame, REPEAT) - timeRunsNs(yardstick.program("socket_empty"), frame, REPEAT);
  if (frames.length === 1) return oneFlowNs;
  // A cgroup program cannot rewrite a packet, so the cost of many peers is timed a packet at a time, and added.
  const copies = frames.map(() => Buffer.from(frame));
  return oneFlowNs + Math.max(0, timeEachNs(hook, frames) - timeEachNs(hook, copies));
}

export function flowsLabel(flows: number): string {
  return flows === 1 ? "1 flow" : `${flows.toLocaleString("en-US")} flows`;
}
