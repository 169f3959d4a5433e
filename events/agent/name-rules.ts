// A fleet's own rules for naming tasks from their cgroups.
import { z } from "zod";

export const MAX_NAME_RULES = 32;
export const MAX_RULE_LENGTH = 256;

const Template = z.string().min(1).max(MAX_RULE_LENGTH);

/** `cgroup` is a path with `*` and `{part}` in it, and the names may use its parts. */
export const NameRule = z.object({ cgroup: Template, task: Template, workload: Template.optional() });
export type NameRule = z.infer<typeof NameRule>;

export const PART = /\{(\w+)\}/g;
/** Matching a folder's name takes time that grows with its length to the power of this. */
const MAX_WILDCARDS = 3;

/** What is wrong with a rule, as its key and a sentence, or null. */
export function faultOf(rule: NameRule): [key: keyof NameRule, message: string] | null {
  const partsOf = (text = ""): string[] => Array.from(text.matchAll(PART), ([whole]) => whole);
  const parts = partsOf(rule.cgroup);
  if (!/[^/]/.test(rule.cgroup)) return ["cgroup", "Give a path below the root, such as /batch/{job}."];
  if (new Set(parts).size < parts.length) return ["cgroup", "Two parts have one name. Rename one."];
  if (rule.cgroup.split("/").some((folder) => folder.replace(PART, "*").split("*").length > MAX_WILDCARDS + 1)) {
    return ["cgroup", `Give at most ${MAX_WILDCARDS} stars and parts in one folder's name.`];
  }
  for (const key of ["task", "workload"] as const) {
    const unknown = partsOf(rule[key]).find((part) => !parts.includes(part));
    if (unknown) return [key, `${unknown} is not a part of the cgroup's path. Add it there, or remove it here.`];
    // So that it can never be "other" or "unattributed".
    if (!/^[\w-]+:./.test(rule[key] ?? rule.task)) return [key, "Begin with a kind and a colon, such as batch:{job}."];
  }
  return null;
}
