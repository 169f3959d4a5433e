import { LIMITS } from "../../base/limits.ts";

/** Past this many in the fleet, further addresses have no host. */
const MAX_ADDRESSES = 10 * LIMITS.hostsPerFleet;
/** A new address is announced within two of the slowest heartbeats. */
const ANNOUNCED_WITHIN_US = 120_000_000;

/** Which hosts' agents have announced each address. */
export class AddressBook {
  readonly #hosts = new Map<string, string[]>();
  readonly #addresses = new Map<string, string[]>();
  /** When a host that was known already took each address, as a new container does. */
  readonly #takenAtUs = new Map<string, number>();

  /** Replaces what the host announced before. */
  announce(host: string, addresses: string[], nowUs: number): void {
    const before = this.#addresses.get(host) ?? [];
    if (before.join() === addresses.join()) return;
    for (const address of before) {
      const hosts = this.#hosts.get(address) ?? [];
      hosts.splice(hosts.indexOf(host), 1);
      if (hosts.length === 0) this.#hosts.delete(address);
    }
    const kept = this.#hosts.size < MAX_ADDRESSES ? [...new Set(addresses)] : [];
    for (const address of kept) if (!this.#hosts.get(address)?.push(host)) this.#hosts.set(address, [host]);
    const had = new Set(before);
    for (const address of before) if (!this.#hosts.has(address)) this.#takenAtUs.delete(address);
    for (const address of kept) if (had.size > 0 && !had.has(address)) this.#takenAtUs.set(address, nowUs);
    if (kept.length > 0) this.#addresses.set(host, kept);
    else this.#addresses.delete(host);
  }

  /**
   * Containers on several hosts may have one address, and then it names none of them. Nor does it name a host that
   * took it only after `atUs`.
   */
  hostOf(address: string, atUs = Number.POSITIVE_INFINITY): string | undefined {
    const cameLater = (this.#takenAtUs.get(address) ?? 0) > atUs + ANNOUNCED_WITHIN_US;
    return this.isShared(address) || cameLater ? undefined : this.#hosts.get(address)?.[0];
  }

  addressesOf(host: string): string[] {
    return this.#addresses.get(host) ?? [];
  }

  isShared(address: string): boolean {
    return (this.#hosts.get(address)?.length ?? 0) > 1;
  }
}
