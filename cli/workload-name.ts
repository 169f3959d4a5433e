import { UsageError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";

/** A workload's or a task's name, as it was pasted. */
export function parseWorkload(typed: string): string {
  const name = typed.trim();
  if (name !== "" && name.length <= LIMITS.textLength) return name;
  throw new UsageError(`A name has 1 to ${LIMITS.textLength} characters.`, "`rackscope fleet` lists the workloads.");
}
