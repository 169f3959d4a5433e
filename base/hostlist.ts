import { UsageError } from "./errors.ts";

const MAX_NAMES = 10_000;

/** Expands a Slurm hostlist such as `gpu[01-04,09],login1` or `r[1-2]n[1-8]`. Spaces separate names too. */
export function expandHostlist(list: string): string[] {
  const wrong = (what: string): UsageError =>
    new UsageError(`The hostlist "${list}" ${what}.`, "Write it as Slurm does, such as node[01-16,20].");
  const items = list.match(/(?:[^\s,[\]]|\[[^[\]]*\])+|[[\]]/g) ?? [];
  const all: string[] = [];
  for (const item of items) {
    if (item === "[" || item === "]") throw wrong("has an unmatched bracket");
    let names = [""];
    for (const part of item.split(/(\[[^\]]*\])/)) {
      const endings = part.startsWith("[") ? expandRanges(part.slice(1, -1), wrong) : [part];
      if (all.length + names.length * endings.length > MAX_NAMES) throw wrong(`has over ${MAX_NAMES} names`);
      names = names.flatMap((name) => endings.map((ending) => name + ending));
    }
    all.push(...names);
  }
  return [...new Set(all)];
}

function expandRanges(ranges: string, wrong: (what: string) => UsageError): string[] {
  const numbers: string[] = [];
  for (const range of ranges.split(",")) {
    const [, first, last = first] = /^\s*(\d{1,15})\s*(?:[-–]\s*(\d{1,15})\s*)?$/.exec(range) ?? [];
    const length = Number(last) - Number(first) + 1;
    if (first === undefined || length < 1) throw wrong(`has a bad range, "${range}"`);
    if (numbers.length + length > MAX_NAMES) throw wrong(`has over ${MAX_NAMES} names`);
    for (let i = 0; i < length; i++) numbers.push(String(Number(first) + i).padStart(first.length, "0"));
  }
  return numbers;
}

/** Matches names against patterns, which are hostlists with `*` and `?` as wildcards. */
export function nameMatcher(patterns: string[]): (name: string) => boolean {
  const expanded = patterns.flatMap(expandHostlist);
  const exact = new Set([...patterns, ...expanded]);
  const globs = expanded.filter((pattern) => /[*?]/.test(pattern)).map((pattern) => [...pattern]);
  return (name) => exact.has(name) || globs.some((glob) => matchesGlob(glob, [...name]));
}

// By hand, because a regular expression with many stars can take exponential time.
function matchesGlob(glob: string[], name: string[]): boolean {
  let [g, n, star, resume] = [0, 0, -1, 0];
  while (n < name.length) {
    if (glob[g] === "*") [star, resume] = [g++, n];
    else if (glob[g] === "?" || glob[g] === name[n]) [g, n] = [g + 1, n + 1];
    else if (star >= 0) [g, n] = [star + 1, ++resume];
    else return false;
  }
  return glob.slice(g).every((character) => character === "*");
}
