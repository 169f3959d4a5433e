import { existsSync } from "node:fs";
import { join } from "node:path";
import { RackscopeError, UsageError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { compareNames, nearest } from "../../base/names.ts";
import type { Port } from "../../events/samples/sample-set.ts";
import { listFolder, readText, SYS_NET } from "./files.ts";
import type { Neighbour } from "./lldp.ts";
import { defaultDevices } from "./routes.ts";

export interface PortOptions {
  /** Those of the default route where there is none. */
  interface?: string[];
  /** Interface and switch. A bond's switch is that of each member which has none of its own. */
  switch?: [string, string][];
  /** What LLDP says of each port. A switch that is stated comes first. */
  neighbours?: Neighbour[];
  linkSpeed?: number;
  rack: string;
}

/**
 * The ports under the chosen interfaces, each once. `known` is the last answer: it supplies the speed of a link that
 * has gone down, and keeps a port that is gone in the list, so that reports name it and the others are still sampled.
 */
export function resolvePorts(options: PortOptions, known: Port[] = [], net: string = SYS_NET): Port[] {
  const chosen = options.interface?.length ? options.interface : defaultInterfaces(known);
  const present = listFolder(net).filter((name) => existsSync(join(net, name, "ifindex")));
  const switches = new Map(options.switch);
  const ports = new Map<string, Port>();
  const seen = new Set<string>();
  const gone = chosen.filter((name) => !present.includes(name));
  if (gone[0] && (known.length === 0 || gone.length === chosen.length)) throw unknownInterface(gone[0], present);
  for (const name of chosen.filter((other) => present.includes(other))) {
    const paths = pathsDown(net, name);
    // A bond's member that is down has no speed, and will come back like the others.
    const anySpeed = paths.map(([port]) => speedOf(net, port)).find(Boolean);
    for (const path of paths) {
      const [port] = path;
      const last = known.find((other) => other.interface === port);
      const linkBitsPerSecond = options.linkSpeed ?? speedOf(net, port) ?? last?.linkBitsPerSecond ?? anySpeed;
      if (!linkBitsPerSecond) throw unknownSpeed(port);
      const stated = path.map((device) => switches.get(device)).find(Boolean);
      for (const device of path) seen.add(device);
      const heard = options.neighbours?.find((neighbour) => neighbour.interface === port);
      const switchName = stated ?? ports.get(port)?.switch ?? last?.switch ?? heard?.switch ?? options.rack;
      const farEnd = heard?.switchPort ? { switchPort: heard.switchPort } : {};
      ports.set(port, { interface: port, switch: switchName, ...farEnd, linkBitsPerSecond });
    }
  }
  // A deleted member is missed until a new port takes its place. One that was only released has left on purpose.
  const replaced = [...ports.keys()].some((name) => !known.some((port) => port.interface === name));
  const deleted = replaced ? [] : known.filter((port) => !present.includes(port.interface));
  for (const port of gone.length > 0 ? known : deleted) if (!ports.has(port.interface)) ports.set(port.interface, port);
  // Once running, a member that has left its bond is no reason to stop.
  const stray = known.length === 0 ? [...switches.keys()].find((name) => !seen.has(name)) : undefined;
  if (stray) {
    throw new UsageError(`--switch names ${stray}, which is not sampled.`, `Name one of: ${[...seen].join(", ")}.`);
  }
  if (ports.size > LIMITS.portsPerHost) {
    throw new UsageError(`${ports.size} ports are too many.`, `Sample at most ${LIMITS.portsPerHost}.`);
  }
  return [...ports.values()];
}

/** The names of those ports that exist now. */
export function presentNames(ports: Port[]): string[] {
  return ports.map((port) => port.interface).filter((name) => existsSync(join(SYS_NET, name, "ifindex")));
}

/** The ports, and every bond, team, VLAN, bridge or tunnel stacked on them. */
export function devicesOver(ports: string[], net: string = SYS_NET): Set<string> {
  const devices = new Set(ports);
  for (const device of devices) for (const upper of linked(net, device, "upper_")) devices.add(upper);
  return devices;
}

/** The WireGuard devices, but for any that is itself sampled. */
export function tunnelsBeside(ports: string[]): string[] {
  const tunnels = listFolder(SYS_NET).filter((name) => kindOf(SYS_NET, name) === "wireguard");
  return tunnels.filter((name) => !ports.includes(name));
}

function kindOf(net: string, device: string): string | undefined {
  return /^DEVTYPE=(.*)$/m.exec(readText(join(net, device, "uevent")) ?? "")?.[1];
}

/** Each port under a device, followed by the devices between them and the device itself. */
function pathsDown(net: string, device: string): [string, ...string[]][] {
  const kind = kindOf(net, device);
  const stacked = kind === "bond" || kind === "vlan" || kind === "bridge";
  const lowers = linked(net, device, "lower_");
  const below = (stacked || (!kind && isTeam(net, device, lowers)) ? lowers : [])
    .flatMap((lower) => pathsDown(net, lower))
    // A bridge's other ports lead to its guests, not to a switch.
    .filter((path) => kind !== "bridge" || path.length > 1 || existsSync(join(net, path[0], "device")));
  return below.length > 0 ? below.map((path) => [...path, device]) : [[device]];
}

/** A team states no type. Hyper-V's NIC is its lower's master too, but is hardware that carries traffic of its own. */
function isTeam(net: string, device: string, lowers: string[]): boolean {
  const ifindex = readText(join(net, device, "ifindex"));
  const members = lowers.every((lower) => readText(join(net, lower, "master/ifindex")) === ifindex);
  return members && !existsSync(join(net, device, "device"));
}

function linked(net: string, device: string, prefix: string): string[] {
  return listFolder(join(net, device))
    .filter((entry) => entry.startsWith(prefix))
    .map((entry) => entry.slice(prefix.length))
    .sort(compareNames);
}

function speedOf(net: string, port: string): number | undefined {
  const megabits = Number(readText(join(net, port, "speed")));
  // Drivers spell "unknown" as -1, in 16 or 32 bits.
  return megabits > 0 && megabits !== 0xffff && megabits !== 0xffff_ffff ? megabits * 1e6 : undefined;
}

/** A routing daemon withdraws a path when its link fails, which is when that port is most worth watching. */
function defaultInterfaces(known: Port[]): string[] {
  const devices = defaultDevices();
  const names = known.map((port) => port.interface);
  const unchanged = devices.every((device) => names.includes(device));
  if (unchanged && names.length > 0) return names;
  if (devices.length > 0) return devices;
  throw new RackscopeError("no-interface", "This host has no default route.", "Name the interface with --interface.");
}

function unknownInterface(name: string, present: string[]): RackscopeError {
  const guess = nearest(name, present);
  const choices = present.sort(compareNames).slice(0, 20).join(", ");
  const remedy = `${guess ? `Did you mean ${guess}? ` : ""}Give --interface one of: ${choices}.`;
  return new RackscopeError("no-interface", `There is no interface ${name}.`, remedy);
}

function unknownSpeed(port: string): RackscopeError {
  return new RackscopeError(
    "unknown-speed",
    `The link speed of ${port} is unknown, as on a virtual NIC or a link that is down.`,
    "State it with --link-speed, such as --link-speed 10G: a burst is traffic above half of it.",
  );
}
