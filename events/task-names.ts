// Apart from names.ts, so that the page can have them without zod.

/** Traffic that crossed the port but that no socket accounts for. */
export const UNATTRIBUTED = "unattributed";
/** The tasks that did not fit a table. */
export const OTHER = "other";
