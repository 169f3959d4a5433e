// The sections of rackscope.yaml about sites and the links between them, as people type them.
import type { z } from "zod";
import { UsageError } from "../base/errors.ts";
import { field } from "../base/field.ts";
import { firstIp, parseNetwork } from "../base/ip.ts";
import { nearest } from "../base/names.ts";
import { listed } from "../base/wording.ts";
import { ROLLUP_US } from "../events/wan/period.ts";
import { MAX_PREFIXES, MAX_SITES, type Site } from "../events/wan/sites.ts";
import { bitsPerSecond, durationUs, listOf, name, named, section, share, text } from "./fields.ts";
import { address, checkCredentials, credentials } from "./snmp.ts";

const SECOND_US = 1_000_000;
const MAX_LINKS = 256;

/** So that no period straddles two roll-ups. */
export const ledgerPeriod = durationUs.refine(
  (us) => us >= SECOND_US && us % SECOND_US === 0 && ROLLUP_US % us === 0,
  "Give whole seconds that divide 5m, such as 1s, 10s, 30s or 1m.",
);

/** The canonical form of a prefix. */
function parsePrefix(text: string): string {
  const network = parseNetwork(text.replace(/\s*\/\s*/, "/"));
  if (!network) throw new UsageError(`"${text}" is not an IP prefix.`, "Write it like 10.1.0.0/16 or fd00:1::/32.");
  const canonical = `${firstIp(network)}/${network.length}`;
  if (canonical === `${network.ip}/${network.length}`) return canonical;
  // Either the address or the length is a slip, and only the user knows which.
  throw new UsageError(`"${text}" has bits set past its length.`, `Did you mean ${canonical}?`);
}

const prefixes = listOf(
  field((list) => list.split(/\s*[,;]\s*|(?<!\/)\s+(?![\s/])/).flatMap((one) => (one ? [parsePrefix(one)] : []))),
  MAX_PREFIXES,
).transform((lists) => [...new Set(lists.flat())]);

export const Sites = named(prefixes).transform((sites, context): Site[] => {
  const complain = (message: string, ...path: string[]): void => context.addIssue({ code: "custom", message, path });
  const owners = new Map<string, string>();
  for (const [site, own] of sites) {
    for (const prefix of own) {
      if (owners.has(prefix)) complain(`${prefix} is also in ${owners.get(prefix)}. Keep it in one site.`, site);
      owners.set(prefix, site);
    }
  }
  if (sites.size > MAX_SITES) complain(`At most ${MAX_SITES} sites are allowed.`);
  if (owners.size > MAX_PREFIXES) complain(`At most ${MAX_PREFIXES} prefixes are allowed. Aggregate them.`);
  return [...sites].map(([site, own]) => ({ name: site, prefixes: own }));
});

const Snmp = section({
  address,
  /** Its ifName, ifDescr or ifIndex. */
  interface: text,
  ...credentials,
}).superRefine(checkCredentials);

const framing = field((typed) => {
  const [, amount] = /^([+-]?\d{1,3})\s*(?:b|bytes?)?$/i.exec(typed.replace("−", "-")) ?? [];
  if (amount !== undefined) return Number(amount);
  throw new UsageError(
    `"${typed}" is not a framing size.`,
    "Give the bytes that the router adds to a packet, such as 4.",
  );
});

const secondToHour = durationUs.refine((us) => us >= SECOND_US && us <= 3600 * SECOND_US, "Give 1s to 1h.");

const Link = section({
  /** The router's site. Its interface faces the sites in `to`. */
  from: name,
  to: listOf(name, MAX_SITES).refine((sites) => sites.length > 0, "Name at least one site."),
  snmp: Snmp,
  /** By default, what the interface reports. */
  speed: bitsPerSecond.optional(),
  /** The bytes that the router counts for each packet, beyond those that a host counts. */
  framing: framing.default(0),
  poll: secondToHour.default(10 * SECOND_US),
  saturatedAbove: share.refine((part) => part > 0, "Give more than 0.").default(0.9),
  saturatedFor: secondToHour.default(30 * SECOND_US),
});
export type Link = z.infer<typeof Link>;

export const Links = named(Link).refine((links) => links.size <= MAX_LINKS, `At most ${MAX_LINKS} links are allowed.`);

/** Complains of each link whose ends are not configured sites. */
export function checkLinkEnds(config: { sites: Site[]; links: Map<string, Link> }, context: z.RefinementCtx): void {
  const known = config.sites.map((site) => site.name);
  for (const [link, { from, to }] of config.links) {
    const complain = (key: string, message: string): void =>
      context.addIssue({ code: "custom", message, path: ["links", link, key] });
    for (const site of [from, ...to].filter((end) => !known.includes(end))) {
      complain(site === from ? "from" : "to", `There is no site "${site}". ${suggestFrom("sites", site, known)}`);
    }
    if (to.includes(from)) complain("to", `A link joins different sites. Take "${from}" out.`);
  }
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
