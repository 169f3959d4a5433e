// The addon's calls for RDMA ports. None needs a capability.
import { addon } from "./addon.ts";

const NAME_BYTES = 32;

/** A descriptor that never blocks, and that the caller closes. */
export function openRdmaNetlink(): number {
  return addon().openRdmaNetlink();
}

export function jiffyUs(): number {
  return addon().jiffyUs();
}

/** The names that `ethtool -S` lists. Empty where the driver has none. */
export function driverCounterNames(link: string): string[] {
  try {
    const names = Buffer.alloc(addon().readDriverCounters(link, 1, new Uint8Array()) * NAME_BYTES);
    addon().readDriverCounters(link, 1, names);
    return Array.from({ length: names.length / NAME_BYTES }, (_, i) =>
      names.toString("latin1", i * NAME_BYTES, (i + 1) * NAME_BYTES).replace(/\0.*/s, ""),
    );
  } catch {
    return [];
  }
}

/** Their values. Null where they cannot be read, or are no longer `count`, so that the names do not fit them. */
export function driverCounters(link: string, count: number): BigUint64Array | null {
  const values = new BigUint64Array(count);
  try {
    return addon().readDriverCounters(link, 0, values) === count ? values : null;
  } catch {
    return null;
  }
}
