import { LIMITS } from "../../base/limits.ts";
import { formatBytes } from "../../base/units.ts";
import { checkMemory, memoryLimit, neededBytes } from "../memory.ts";
import { type Check, failed, ok } from "./verdicts.ts";

const USUAL_BUCKETS = 2000;

/** The limit is that of this command's own cgroup, which is the agent's only inside its unit or container. */
export function memoryCheck(ports: number): Check {
  const need = (buckets: number): string => formatBytes(neededBytes({ ports, buckets }));
  const limit = memoryLimit();
  const message = `An agent here needs up to ${need(0)} at rest, ${need(USUAL_BUCKETS)} for 2,000 buckets and ${need(LIMITS.maxBuckets)} for 10,000.`;
  try {
    checkMemory({ ports, buckets: LIMITS.maxBuckets });
    return ok(
      "memory",
      `${message} ${limit ? `The limit here is ${formatBytes(limit)}.` : "Compare its unit's MemoryMax."}`,
    );
  } catch (error) {
    return { ...failed("memory", error, "warn"), message: `${message} The limit here is ${formatBytes(limit ?? 0)}.` };
  }
}
