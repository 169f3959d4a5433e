import { z } from "zod";
import { contains, parseIp, parseNetwork } from "../../base/ip.ts";
import { Name } from "../../base/names.ts";

export const MAX_SITES = 255;
/** Over all sites, so that the settings fit one message. */
export const MAX_PREFIXES = 10_000;

/** Prefixes are canonical: `10.1.0.0/16`, `fd00:1::/32`. No prefix is in two sites. */
export const Site = z.object({ name: Name, prefixes: z.array(z.string().max(64)).max(MAX_PREFIXES) });
export type Site = z.infer<typeof Site>;

type SiteFinder = (address: string) => string | undefined;

const finders = new WeakMap<readonly Site[], SiteFinder>();

/** Gives the site of an address, by the longest match, or undefined where it is in none. */
export function siteFinder(sites: readonly Site[]): SiteFinder {
  const finder = finders.get(sites) ?? newFinder(sites);
  finders.set(sites, finder);
  return finder;
}

function newFinder(sites: readonly Site[]): SiteFinder {
  const networks = sites
    .flatMap(({ name, prefixes }) =>
      prefixes.flatMap((prefix) => parseNetwork(prefix) ?? []).map((network) => ({ name, network })),
    )
    .sort((a, b) => b.network.length - a.network.length);
  return (address) => {
    const ip = parseIp(address);
    return ip && networks.find(({ network }) => contains(network, ip))?.name;
  };
}
