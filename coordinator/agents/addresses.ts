import { LIMITS } from "../../base/limits.ts";

/** Past this many in the fleet, further addresses have no host. */
const MAX_ADDRESSES = 10 * LIMITS.hostsPerFleet;

/** Which hosts' agents have announced each address. */
export class AddressBook {
  readonly #hosts = new Map<string, string[]>();
  readonly #addresses = new Map<string, string[]>();

  /** Replaces what the host announced before. */
  announce(host: string, addresses: string[]): void {
    const before = this.#addresses.get(host) ?? [];
    if (before.join() === addresses.join()) return;
    for (const address of before) {
      const hosts = this.#hosts.get(address) ?? [];
      hosts.splice(hosts.indexOf(host), 1);
      if (hosts.length === 0) this.#hosts.delete(address);
    }
    const kept = this.#hosts.size < MAX_ADDRESSES ? [...new Set(addresses)] : [];
    for (const address of kept) if (!this.#hosts.get(address)?.push(host)) this.#hosts.set(address, [host]);
    if (kept.length > 0) this.#addresses.set(host, kept);
    else this.#addresses.delete(host);
  }

  /** Containers on several hosts may have one address, and then it names none of them. */
  hostOf(address: string): string | undefined {
    return this.isShared(address) ? undefined : this.#hosts.get(address)?.[0];
  }

  addressesOf(host: string): string[] {
    return this.#addresses.get(host) ?? [];
  }

  isShared(address: string): boolean {
    return (this.#hosts.get(address)?.length ?? 0) > 1;
  }
}
