import { RackscopeError } from "../../base/errors.ts";

const LEAD_MS = 300;
const BUSY_HOST_LEAD_MS = 3000;

/** Runs a window whose start is free to choose: almost at once, or later where the host was too busy to arm by then. */
export async function soon<T>(sample: (leadMs: number) => Promise<T>): Promise<T> {
  try {
    return await sample(LEAD_MS);
  } catch (error) {
    if (error instanceof RackscopeError && error.code === "late") return sample(BUSY_HOST_LEAD_MS);
    throw error;
  }
}
