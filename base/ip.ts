// IP addresses and prefixes. ::ffff:10.1.0.1 is how a dual-stack socket spells an IPv4 peer, so it reads as IPv4.
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

export type Ip = ipaddr.IPv4 | ipaddr.IPv6;

export interface Network {
  ip: Ip;
  /** In bits of its own family. */
  length: number;
}

const MAPPED_BITS = 96;

/** Undefined for all else, and for the old spellings such as 010.1 too. A zone, as in fe80::1%eth0, is dropped. */
export function parseIp(text: string): Ip | undefined {
  return isIP(text) ? parseNetwork(text.replace(/%.*/, ""))?.ip : undefined;
}

/** A bare address is a prefix of full length. Bits past the length stay as they were typed. */
export function parseNetwork(text: string): Network | undefined {
  const [, address = "", typedLength] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  if (!isIP(address)) return undefined;
  const ip = ipaddr.parse(address);
  const width = ip.kind() === "ipv4" ? 32 : 128;
  const length = Number(typedLength ?? width);
  if (length > width) return undefined;
  const mapped = ip instanceof ipaddr.IPv6 && ip.isIPv4MappedAddress() && length >= MAPPED_BITS;
  return mapped ? { ip: ip.toIPv4Address(), length: length - MAPPED_BITS } : { ip, length };
}

/** With the bits past its length cleared. */
export function firstIp({ ip, length }: Network): Ip {
  return ipaddr.fromByteArray(
    ip.toByteArray().map((byte, at) => byte & (0xff00 >> Math.min(Math.max(length - 8 * at, 0), 8))),
  );
}

export function contains(network: Network, ip: Ip): boolean {
  return network.ip.kind() === ip.kind() && ip.match(network.ip, network.length);
}

/** The 16 bytes that the kernel programs use, with IPv4 mapped into IPv6. */
export function ipBytes(ip: Ip): Buffer {
  return Buffer.from((ip instanceof ipaddr.IPv4 ? ip.toIPv4MappedAddress() : ip).toByteArray());
}

/** The one spelling (RFC 5952) of 4 or 16 bytes. */
export function formatIp(bytes: Uint8Array): string {
  const ip = ipaddr.fromByteArray([...bytes]);
  return String(ip instanceof ipaddr.IPv6 && ip.isIPv4MappedAddress() ? ip.toIPv4Address() : ip);
}
