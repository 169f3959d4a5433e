import type { BpfObject } from "../object.ts";
import type { LedgerReading } from "../types.ts";
import type { Accounts } from "./accounts.ts";
import { GrowingCounters } from "./counters.ts";
import { constant, sizeOf } from "./layout.ts";

/** Reads what crossed between sites, and holds it until it is taken. */
export class LedgerReader {
  readonly #accounts: Accounts;
  readonly #sites: GrowingCounters;
  readonly #owners: GrowingCounters;
  #reading: LedgerReading = { owners: [], ports: [] };

  constructor(object: BpfObject, accounts: Accounts) {
    this.#accounts = accounts;
    this.#sites = new GrowingCounters(object.map("site_totals"), 2 * constant("SITES"), sizeOf("site_total"));
    this.#owners = new GrowingCounters(object.map("account_totals"), 2 * accounts.slots, sizeOf("account_total"));
  }

  /** `siteNames` are by number. */
  read(bank: number, siteNames: string[]): void {
    const { owners, ports } = this.#reading;
    const firstSite = bank * constant("SITES");
    for (const [entry, gains] of this.#sites.take(firstSite, siteNames.length)) {
      const [ingressBytes = 0, ingressPackets = 0, egressBytes = 0, egressPackets = 0] = gains;
      ports.push({
        site: siteNames[entry - firstSite] ?? "",
        ingressBytes,
        ingressPackets,
        egressBytes,
        egressPackets,
      });
    }
    const accounts = this.#accounts;
    for (const [number, gains] of this.#owners.take(bank * accounts.slots, accounts.used(bank))) {
      const [ingressBytes = 0, egressBytes = 0] = gains;
      const { owner, peer, offered, site } = accounts.get(number);
      const name = siteNames[site];
      if (owner && name) owners.push({ owner, peer, offered, site: name, ingressBytes, egressBytes });
    }
  }

  take(): LedgerReading {
    const reading = this.#reading;
    this.#reading = { owners: [], ports: [] };
    return reading;
  }
}
