import { z } from "zod";
import { LIMITS } from "./limits.ts";

/** A host, rack, switch or interface. Any text will do: whoever shows it escapes it. */
export const Name = z
  .string()
  .min(1, "must not be empty")
  .max(LIMITS.nameLength, `must be at most ${LIMITS.nameLength} characters`)
  .refine((name) => !/\p{Surrogate}/u.test(name), "must be valid Unicode");

/** A task, workload, user or reason. */
export const Text = z.string().max(LIMITS.textLength);

/** A capture's or a sweep's id, safe in a file name, a subject and a URL. */
export const Id = z.string().regex(/^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$/, "must be 1 to 64 letters, digits, - or _");

/** Microseconds since 1970, UTC. A number holds these exactly until the year 2255. */
export const TimeUs = z.int().nonnegative();

export { OTHER, UNATTRIBUTED } from "./task-names.ts";

/** Sorts by time, and reads as one: `20261225-061500-k3x9q2`. */
export function newId(timeUs: number, random: () => number): string {
  const stamp = new Date(timeUs / 1000).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  const suffix = Math.floor(random() * 36 ** 6).toString(36);
  return `${stamp}-${suffix.padStart(6, "0")}`;
}

/** The same order in every locale, with `node2` before `node10`. */
export function compareNames(a: string, b: string): number {
  return NATURAL.compare(a, b) || (a < b ? -1 : a > b ? 1 : 0);
}

const NATURAL = new Intl.Collator("en", { numeric: true });

export { printable } from "./printable.ts";

/** The choice that `typed` most likely meant, or undefined where none is close. */
export function nearest(typed: string, choices: Iterable<string>): string | undefined {
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(typed.length / 2)) + 1;
  for (const choice of choices) {
    const distance = editDistance(typed.toLowerCase(), choice.toLowerCase());
    if (distance < bestDistance) [best, bestDistance] = [choice, distance];
  }
  return best;
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const next = [i];
    for (let j = 1; j <= b.length; j++) {
      const replace = (row[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1);
      next.push(Math.min(replace, (row[j] ?? 0) + 1, (next[j - 1] ?? 0) + 1));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}
