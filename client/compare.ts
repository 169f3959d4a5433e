import { UsageError } from "../base/errors.ts";
import { parsePastUs } from "../base/units.ts";
import { CompareRequest, type Comparison, type TimeRange } from "../events/reports/comparison.ts";
import { type Client, checkId } from "./client.ts";

const EXAMPLE = "Give two capture ids, or a rack and two time ranges, such as 2h..1h and 1h..now.";

export async function compare(client: Client, request: CompareRequest): Promise<Comparison> {
  if (!CompareRequest.safeParse(request).success) throw new UsageError("That is no pair to compare.", EXAMPLE);
  return client.reports("compare", request);
}

/** A and B as people type them: capture ids, or ranges such as `2h..1h` and `2026-12-25T06:00Z..now`. */
export function readPair(a: string, b: string, rack: string | undefined): CompareRequest {
  const ranges = [a, b].filter((text) => text.includes("..")).length;
  if (ranges === 0 && rack === undefined) return { a: checkId(a.trim()), b: checkId(b.trim()) };
  if (ranges < 2)
    throw new UsageError(
      rack === undefined ? "A capture cannot be compared with a time range." : "A rack goes with two time ranges.",
      EXAMPLE,
    );
  if (rack === undefined) throw new UsageError("Time ranges need a rack.", "Name it, as in --rack r1.");
  return { rack, a: readRange(a), b: readRange(b) };
}

function readRange(text: string): TimeRange {
  const [since = "", until = "", ...extra] = text.split(/\.{2,}/).map((part) => part.trim());
  if (since === "" || extra.length > 0) throw new UsageError(`"${text}" is not a time range.`, EXAMPLE);
  return { sinceUs: parsePastUs(since), untilUs: /^(now)?$/i.test(until) ? Date.now() * 1000 : parsePastUs(until) };
}
