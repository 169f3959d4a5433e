// Apart from names.ts, so that the page can have them without zod.

/** Traffic that crossed the port but that no socket accounts for. */
export const UNATTRIBUTED = "unattributed";
/** The tasks that did not fit a table. */
export const OTHER = "other";
/** The mount of bytes that the kernel moved for some mount. */
export const UNKNOWN_MOUNT = "unknown";

/** Whether a task or workload names somebody, and is not a remainder. */
export function isNamed(name: string): boolean {
  return name !== UNATTRIBUTED && name !== OTHER;
}
