import { isIP } from "node:net";
import { z } from "zod";
import { UsageError } from "../../base/errors.ts";
import { Name, nearest } from "../../base/names.ts";
import { listed } from "../../base/wording.ts";

export const MAX_SITES = 255;
/** Over all sites, so that the settings fit one message. */
export const MAX_PREFIXES = 10_000;

/** Prefixes are canonical: `10.1.0.0/16`, `fd00:1::/32`. No prefix is in two sites. */
export const Site = z.object({ name: Name, prefixes: z.array(z.string().max(64)).max(MAX_PREFIXES) });
export type Site = z.infer<typeof Site>;

interface Network {
  width: 32 | 128;
  bits: bigint;
  length: number;
}

/** The canonical form of a prefix. A bare address is a prefix of full length. */
export function parsePrefix(text: string): string {
  const network = readNetwork(text.replace(/\s*\/\s*/, "/"));
  if (!network) throw new UsageError(`"${text}" is not an IP prefix.`, "Write it like 10.1.0.0/16 or fd00:1::/32.");
  const spare = BigInt(network.width - network.length);
  const canonical = `${formatAddress({ ...network, bits: (network.bits >> spare) << spare })}/${network.length}`;
  // Either the address or the length is a slip, and only the user knows which.
  if (network.bits % (1n << spare) !== 0n) {
    throw new UsageError(`"${text}" has bits set past its length.`, `Did you mean ${canonical}?`);
  }
  return canonical;
}

/** Gives the name back, if it is a site's. */
export function checkSite(sites: readonly Site[], name: string): string {
  const names = sites.map((site) => site.name);
  if (names.includes(name)) return name;
  throw new UsageError(`There is no site "${name}".`, suggestFrom("sites", name, names));
}

/** The remedy for a name that a section of the configuration does not have. */
export function suggestFrom(section: "sites" | "links", typed: string, names: string[]): string {
  const guess = nearest(typed, names);
  if (guess) return `Did you mean "${guess}"?`;
  return `${names.length > 0 ? `Choose from ${listed(names, 10)}, or add` : "Add"} it under "${section}" in rackscope.yaml.`;
}

/** Gives the site of an address, by the longest match, or undefined where it is in none. */
export function siteFinder(sites: readonly Site[]): (address: string) => string | undefined {
  const networks = sites
    .flatMap(({ name, prefixes }) => prefixes.map((prefix) => ({ name, network: readNetwork(prefix) })))
    .sort((a, b) => (b.network?.length ?? 0) - (a.network?.length ?? 0));
  return (address) => {
    const peer = readNetwork(address.replace(/%.*/, ""));
    return networks.find(({ network }) => peer && network && contains(network, peer))?.name;
  };
}

function contains({ width, bits, length }: Network, peer: Network): boolean {
  return width === peer.width && (bits ^ peer.bits) >> BigInt(width - length) === 0n;
}

function readNetwork(text: string): Network | undefined {
  const [, address = "", typedLength] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const family = isIP(address);
  const width = family === 4 ? 32 : 128;
  const length = Number(typedLength ?? width);
  if (family === 0 || length > width) return undefined;
  const bits = BigInt(`0x${family === 4 ? ipv4Hex(address) : ipv6Hex(address)}`);
  // ::ffff:10.1.0.1 is how a dual-stack socket spells an IPv4 peer.
  const mapped = length >= 96 && bits >> 32n === 0xffffn;
  return mapped ? { width: 32, bits: bits & 0xffffffffn, length: length - 96 } : { width, bits, length };
}

function ipv4Hex(address: string): string {
  return Buffer.from(address.split(".").map(Number)).toString("hex");
}

function ipv6Hex(address: string): string {
  const [head = "", tail = ""] = shortestIpv6(address)
    .split("::")
    .map((half) => half.replace(/([0-9a-f]+):?/g, (_, group: string) => group.padStart(4, "0")));
  return head.padEnd(32 - tail.length, "0") + tail;
}

function formatAddress({ width, bits }: Network): string {
  const hex = bits.toString(16).padStart(width / 4, "0");
  return width === 32 ? Buffer.from(hex, "hex").join(".") : shortestIpv6(hex.replace(/(.{4})(?!$)/g, "$1:"));
}

function shortestIpv6(address: string): string {
  return new URL(`http://[${address}]`).hostname.slice(1, -1);
}
