import type { Config } from "../../config/config.ts";
import { MAX_PLACES, type Place } from "../../events/reports/correlation.ts";
import { readSampleHead } from "../../events/samples/codec.ts";
import { siteFinder } from "../../events/wan/sites.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import type { AddressBook } from "../agents/addresses.ts";

/** Of addresses and host names, so that they leave the hosts room in a report's note. */
const MAX_BYTES = 32_000;

/** Where the peers in some sample sets were at `atUs`. An address may soon be another's, so a revision keeps the answer. */
export function placesOf(
  sets: (Uint8Array | null)[],
  atUs: number,
  book: AddressBook,
  state: LogState,
  { sites }: Config,
): Place[] {
  // A set lists its largest peers first, and those of every set come before the next largest of any.
  const ranked = sets.flatMap((data) => addressesIn(data).map((address, rank) => ({ address, rank })));
  const addresses = new Set(ranked.sort((a, b) => a.rank - b.rank).map(({ address }) => address));
  const siteOf = siteFinder(sites);
  const places: Place[] = [];
  let bytes = 0;
  for (const address of [...addresses].slice(0, MAX_PLACES)) {
    const { host = null, rack = null } = state.hosts.get(book.hostOf(address, atUs) ?? "") ?? {};
    const place = {
      address,
      host,
      rack,
      site: siteOf(address) ?? null,
      ...(book.isShared(address) && { shared: true }),
    };
    if (!place.host && !place.site && !place.shared) continue;
    bytes += Buffer.byteLength(address + (host ?? ""));
    if (bytes > MAX_BYTES) break;
    places.push(place);
  }
  return places;
}

function addressesIn(data: Uint8Array | null): string[] {
  try {
    return (data && readSampleHead(data).conversations?.map(({ address }) => address)) ?? [];
  } catch {
    // The report says what is wrong with it.
    return [];
  }
}
