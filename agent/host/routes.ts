// Finds the devices of the default route, which are sampled where none is named.
import { execFileSync } from "node:child_process";
import { z } from "zod";
import { findProgram } from "../../base/package.ts";
import { readText } from "./files.ts";

const RTF_REJECT = 0x200;
const TIMEOUT_MS = 1000;
/** Asking `ip` starts a process, so its answer is kept this long. */
const KEPT_MS = 60_000;
/** Reserved for documentation, so only a default route leads there. Nothing is sent. */
const FAR_ADDRESSES = ["203.0.113.1", "2001:db8:ffff::1"];

const Hop = z.object({ dev: z.string().optional() });
const Matches = z.array(Hop.extend({ dst: z.string(), nexthops: z.array(Hop).optional() }));

let kept: { listed: string; untilMs: number; devices: string[] } | undefined;

/** Every path of the best default route: IPv4's, or else IPv6's. */
export function defaultDevices(): string[] {
  const listed = listedDefaults(readText("/proc/net/route") ?? "", readText("/proc/net/ipv6_route") ?? "");
  if (kept?.listed !== listed.join() || performance.now() > kept.untilMs) {
    kept = { listed: listed.join(), untilMs: performance.now() + KEPT_MS, devices: chosenDefaults() ?? listed };
  }
  return kept.devices;
}

/** /proc has only the first hops of the main IPv4 table, and every IPv6 table. */
export function listedDefaults(ipv4: string, ipv6: string): string[] {
  const rows = (text: string): string[][] => text.split("\n").map((line) => line.trim().split(/\s+/));
  const families = [
    rows(ipv4).map(([device, , , flags, , , metric, mask]) => ({ device, flags, metric: Number(metric) >>> 0, mask })),
    rows(ipv6).map(([, mask, , , , metric = "", , , flags, device]) => {
      return { device, flags, metric: Number.parseInt(metric, 16), mask };
    }),
  ];
  for (const routes of families) {
    const usable = routes.filter(
      ({ device = "lo", flags = "", mask = "" }) =>
        /^0+$/.test(mask) && !["lo", "*"].includes(device) && !(Number.parseInt(flags, 16) & RTF_REJECT),
    );
    const best = Math.min(...usable.map(({ metric }) => metric));
    const devices = usable.flatMap(({ device = "", metric }) => (metric === best ? [device] : []));
    if (devices.length > 0) return [...new Set(devices)];
  }
  return [];
}

/** The kernel's own choice, which follows policy rules and has every path. Undefined where `ip` cannot tell. */
function chosenDefaults(): string[] | undefined {
  const program = findProgram("ip");
  for (const address of program ? FAR_ADDRESSES : []) {
    try {
      const words = ["-json", "route", "get", "fibmatch", address];
      const output = execFileSync(program as string, words, { stdio: "pipe", timeout: TIMEOUT_MS });
      const [route] = Matches.parse(JSON.parse(output.toString()));
      return route?.dst === "default"
        ? [...new Set((route.nexthops ?? [route]).flatMap(({ dev }) => dev ?? []))]
        : undefined;
    } catch {
      // This family has no route there.
    }
  }
  return undefined;
}
