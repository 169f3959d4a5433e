// Plain loops over one array type, so that they stay as fast as a single pass.

/** The sum of buckets `from` up to, but not including, `to`. */
export function sum(values: Uint32Array, from = 0, to = values.length): number {
  const end = Math.min(to, values.length);
  let total = 0;
  for (let i = Math.max(0, from); i < end; i++) total += values[i] as number;
  return total;
}

export function peak(values: Uint32Array, from = 0, to = values.length): number {
  const end = Math.min(to, values.length);
  let most = 0;
  for (let i = Math.max(0, from); i < end; i++) if ((values[i] as number) > most) most = values[i] as number;
  return most;
}

/** `peak(values, from, to) >= level`, but it stops at the first bucket that says so. */
export function reaches(values: Uint32Array, level: number, from: number, to: number): boolean {
  for (let i = Math.min(to, values.length) - 1; i >= from && i >= 0; i--)
    if ((values[i] as number) >= level) return true;
  return false;
}

export function sumBy<T>(items: readonly T[], amount: (item: T) => number): number {
  return items.reduce((total, item) => total + amount(item), 0);
}

/** The sum of what was measured, or null where nothing was. */
export function sumMeasured(values: readonly (number | null)[]): number | null {
  return values.reduce((total, value) => (value === null ? total : (total ?? 0) + value), null);
}

/** The entry for `key`, made on first use. */
export function entry<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  let value = map.get(key);
  if (value === undefined) {
    value = make();
    map.set(key, value);
  }
  return value;
}

export function byName<K extends string, V>(names: readonly K[], value: (name: K) => V): Record<K, V> {
  return Object.fromEntries(names.map((name) => [name, value(name)])) as Record<K, V>;
}

export function groupBy<T, K>(items: readonly T[], keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) entry(groups, keyOf(item), () => []).push(item);
  return groups;
}
