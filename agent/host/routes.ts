import { endianness, networkInterfaces } from "node:os";
import type { PrefixRule } from "../../bpf/types.ts";
import { readText } from "../files.ts";

export interface Route {
  /** The network's address in hex: 8 digits for IPv4, and 32 for IPv6. */
  hex: string;
  length: number;
  /** Null where packets do not leave the host: a local address, or a route that rejects them. */
  device: string | null;
  metric: number;
}

const RTF_REJECT = 0x200;
const RTF_LOCAL = 0x8000_0000;

/** The main IPv4 table, and every IPv6 table. */
export function readRoutes(): Route[] {
  return parseRoutes(readText("/proc/net/route") ?? "", readText("/proc/net/ipv6_route") ?? "");
}

export function parseRoutes(ipv4: string, ipv6: string): Route[] {
  const rows = (text: string): string[][] =>
    text
      .split("\n")
      .map((line) => line.trim().split(/\s+/))
      .filter((row) => row.length >= 10 && row[0] !== "Iface");
  const leavingBy = (device: string, flags: string): string | null =>
    Number.parseInt(flags, 16) & (RTF_REJECT | RTF_LOCAL) || device === "*" ? null : device;
  return [
    ...rows(ipv4).map(([device = "", address = "", , flags = "", , , metric, mask = ""]) => ({
      hex: (endianness() === "LE" ? Buffer.from(address, "hex").reverse().toString("hex") : address).toLowerCase(),
      length: Number.parseInt(mask, 16).toString(2).replaceAll("0", "").length,
      device: leavingBy(device, flags),
      metric: Number(metric) >>> 0,
    })),
    ...rows(ipv6).map(([hex = "", length = "", , , , metric = "", , , flags = "", device = ""]) => ({
      hex,
      length: Number.parseInt(length, 16),
      device: leavingBy(device, flags),
      metric: Number.parseInt(metric, 16),
    })),
  ];
}

/** IPv4's, or else IPv6's. */
export function defaultDevice(routes: Route[]): string | undefined {
  const defaults = routes.filter((route) => route.length === 0 && route.device && route.device !== "lo");
  return defaults.sort((a, b) => a.hex.length - b.hex.length || a.metric - b.metric)[0]?.device ?? undefined;
}

export function localAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((entries) => entries?.map((entry) => entry.address) ?? []);
}

/** Matches the peers whose route leaves by one of `devices`, in as few rules as the routes allow. */
export function peerRules(routes: Route[], devices: Set<string>, local: string[]): PrefixRule[] {
  const best = new Map<string, Route & { matches: boolean }>();
  for (const route of routes) {
    const matches = route.device !== null && devices.has(route.device);
    const rival = best.get(keyOf(route.hex, route.length));
    if (!rival || route.metric < rival.metric || (route.metric === rival.metric && matches)) {
      best.set(keyOf(route.hex, route.length), { ...route, matches });
    }
  }
  const lengths = [...new Set(routes.map((route) => route.length))].sort((a, b) => b - a);
  const inherited = (route: Route): boolean => {
    for (const length of lengths) {
      const cover = length < route.length ? best.get(keyOf(route.hex, length)) : undefined;
      if (cover) return cover.matches;
    }
    return false;
  };
  const needed = [...best.values()].filter((route) => route.matches !== inherited(route));
  const own = ["127.0.0.0/8", "::1/128", ...local.map((address) => `${address}/${address.includes(":") ? 128 : 32}`)];
  return [
    ...needed.map(({ hex, length, matches }) => ({ prefix: `${addressOf(hex)}/${length}`, matches })),
    ...[...new Set(own)].map((prefix) => ({ prefix, matches: false })),
  ];
}

function keyOf(hex: string, length: number): string {
  return `${hex.length}/${length}/${(BigInt(`0x${hex}`) >> BigInt(hex.length * 4 - length)).toString(16)}`;
}

function addressOf(hex: string): string {
  return hex.length === 8 ? Buffer.from(hex, "hex").join(".") : hex.replace(/(.{4})(?!$)/g, "$1:");
}
