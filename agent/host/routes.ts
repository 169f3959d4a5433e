import { endianness, networkInterfaces } from "node:os";
import type { PrefixRule } from "../../bpf/types.ts";
import { readText } from "./files.ts";
import { readPolicyRoutes } from "./policy-routes.ts";
import { addressOf, keyOf, type Route } from "./route.ts";

const RTF_REJECT = 0x200;
const RTF_LOCAL = 0x8000_0000;
/** Asking `ip` starts two processes, so its answer is kept this long. */
const POLICY_KEPT_MS = 60_000;

let kept: { plain: string; untilMs: number; routes: Route[] | null } | undefined;

/** The host's routing as one table. */
export function readRoutes(): Route[] {
  const routes = parseRoutes(readText("/proc/net/route") ?? "", readText("/proc/net/ipv6_route") ?? "");
  const plain = JSON.stringify(routes);
  const ask = (): void => {
    kept = { plain, untilMs: performance.now() + POLICY_KEPT_MS, routes: readPolicyRoutes() };
  };
  if (!kept || (kept.routes && kept.plain !== plain)) ask();
  else if (performance.now() > kept.untilMs) {
    // The caller may be arming a window, and this can wait until it has.
    kept.untilMs = Number.POSITIVE_INFINITY;
    setTimeout(ask).unref();
  }
  return kept?.routes ?? routes;
}

/** /proc has the first hops of the main IPv4 table, and every IPv6 table. */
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

/** Every path of the best default route: IPv4's, or else IPv6's. */
export function defaultDevices(routes: Route[]): string[] {
  const defaults = routes
    .filter((route) => route.length === 0 && route.device && route.device !== "lo" && !route.conditional)
    .sort((a, b) => a.hex.length - b.hex.length || a.metric - b.metric);
  const best = defaults.filter(({ hex, metric }) => hex === defaults[0]?.hex && metric === defaults[0].metric);
  return [...new Set(best.flatMap((route) => route.device ?? []))];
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
