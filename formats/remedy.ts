// A remedy in words, for the terminal and the page alike.
import type { Finding } from "../events/reports/report.ts";

/** The estimate, and then what it assumes. Empty where the finding has none. */
export function remedyLines({ remedy }: Pick<Finding, "remedy">): string[] {
  return remedy ? [`Estimate: ${remedy.message}`, `It assumes: ${remedy.assumptions.join(" ")}`] : [];
}
