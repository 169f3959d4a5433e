// Builds frames, and passes them through a real tap or tun device.

import { sum } from "../../simulations/lab/figures.fixture.ts";
import type { Rig } from "./rig.fixture.ts";

const u16 = (value: number) => [value >> 8, value & 255];
const u32 = (value: number) => [...u16(value >>> 16), ...u16(value & 0xffff)];
export const join = (...parts: (number[] | Buffer)[]) => Buffer.concat(parts.map((part) => Buffer.from(part)));
export const zeros = (count: number) => Buffer.alloc(count);

/** `tags` are the VLAN tags' types, outermost first. */
export function ethernet(packet: Buffer, tags: number[] = [], type = packet[0] >> 4 === 6 ? 0x86dd : 0x0800) {
  return join(
    [2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2],
    tags.flatMap((tag) => [...u16(tag), 0, 7]),
    u16(type),
    packet,
  );
}

/** Addresses are 10.0.x.y, from a 16-bit number. */
export function ipv4(protocol: number, body: Buffer, { from = 1, to = 2, ecn = 0, fragment = 0, options = 0 } = {}) {
  const length = 20 + options + body.length;
  const head = [0x45 + options / 4, ecn, ...u16(length > 0xffff ? 0 : length), 0, 0, ...u16(fragment), 64, protocol];
  return join(head, [0, 0, 10, 0, ...u16(from), 10, 0, ...u16(to)], Buffer.alloc(options, 1), body);
}

/** Addresses are fd00::n. */
export function ipv6(protocol: number, body: Buffer, { from = 1, to = 2, ecn = 0 } = {}) {
  const address = (last: number) => join([0xfd], zeros(13), u16(last));
  const head = [0x60, ecn << 4, 0, 0, ...u16(body.length > 0xffff ? 0 : body.length), protocol, 64];
  return join(head, address(from), address(to), body);
}

/** With 12 bytes of options, so 32 in all. */
export function tcp(sequence: number, payloadBytes: number, { from = 40_000, to = 80, flags = 0x10 } = {}) {
  const head = join(u16(from), u16(to), u32(sequence), u32(0), [0x80, flags, 1, 0, 0, 0, 0, 0], Buffer.alloc(12, 1));
  return join(head, zeros(payloadBytes));
}

export function udp(body: Buffer, { from = 40_000, to = 53 } = {}) {
  return join(u16(from), u16(to), u16(8 + body.length), [0, 0], body);
}

export interface Injected {
  frame: Buffer;
  cpu?: number;
  /** How much of a frame over 4 KB is in the packet's first buffer. */
  linearBytes?: number;
  /** Makes it a TCP GSO packet. */
  gso?: { version: 4 | 6; tcpAt: number; segmentBytes: number };
}

function record({ frame, cpu = 0, linearBytes = 0, gso }: Injected) {
  const lengths = Uint32Array.of(10 + frame.length, cpu);
  const kind = gso ? [1, gso.version === 4 ? 1 : 4] : [0, 0];
  const sizes = Uint16Array.of(linearBytes, gso?.segmentBytes ?? 0, gso?.tcpAt ?? 0, gso ? 16 : 0);
  return join(Buffer.from(lengths.buffer), kind, Buffer.from(sizes.buffer), frame);
}

export function inject(rig: Rig, frames: (Buffer | Injected)[], device = "tap0", direction = "ingress") {
  const records = frames.map((frame) => record(Buffer.isBuffer(frame) ? { frame } : frame));
  rig.host.sh(`exec traffic inject ${device} ${direction}`, Buffer.concat(records));
}

/** The totals that the sampler gives for some frames. */
export async function count(rig: Rig, frames, { device = "tap0", direction = "ingress", ...window } = {}) {
  const act = () => inject(rig, frames, device, direction);
  const [port] = (await rig.sampler.sample({ interfaces: [device], ...window }, act)).ports;
  return {
    bytes: sum(port[`${direction}Bytes`]),
    retransmitted: sum(port[`${direction}RetransmitBytes`]),
    crossSite: sum(port[`${direction}CrossSiteBytes`]),
    congested: sum(port.ingressEcnBytes),
    flows: sum(port.flowBits),
    sawTcp: port.sawIngressTcp,
  };
}
