import { RackscopeError, UsageError } from "../../base/errors.ts";
import { compare } from "../../correlator/compare/compare.ts";
import { tallyCapture } from "../../correlator/compare/slices.ts";
import { Tally } from "../../correlator/compare/tally.ts";
import {
  COMPARISON_LIMITS,
  type CompareRequest,
  type Comparison,
  type TimeRange,
} from "../../events/reports/comparison.ts";
import type { Sources } from "./sources.ts";

/** "1h ago" in two ranges is read at two moments. */
const SLACK_US = 1_000_000;

export async function answerCompare(sources: Sources, request: CompareRequest): Promise<Comparison> {
  if (!("rack" in request)) {
    if (request.a === request.b) throw new UsageError("A and B are the same capture.", "Give two different ones.");
    return compare(tallyCapture(await sources.picture(request.a)), tallyCapture(await sources.picture(request.b)));
  }
  const { rack, a, b } = request;
  for (const [name, { sinceUs, untilUs }] of Object.entries({ A: a, B: b })) {
    if (sinceUs >= untilUs)
      throw new UsageError(`${name} does not end after it starts.`, "Put the earlier time first.");
  }
  if (Math.min(a.untilUs, b.untilUs) - Math.max(a.sinceUs, b.sinceUs) > SLACK_US)
    throw new UsageError("A and B overlap.", "End one where the other starts, such as 2h..1h and 1h..now.");
  if ((await sources.index.captures({ rack, limit: 1 })).length === 0)
    throw new RackscopeError(
      "unknown-rack",
      `There is no capture of rack ${rack}.`,
      "`rackscope fleet` lists the racks.",
    );
  return compare(await tallyRange(sources, rack, a), await tallyRange(sources, rack, b));
}

async function tallyRange({ index, report }: Sources, rack: string, range: TimeRange): Promise<Tally> {
  const { counts, seqs } = await index.read({ rack, ...range }, async ({ rows, where }) => {
    const [counts = { fair: 0, picked: 0 }] = await rows<{ fair: number; picked: number }>(
      `SELECT count(*) FILTER (NOT picked) AS fair, count(*) FILTER (picked) AS picked FROM reports.captures WHERE ${where}`,
    );
    const seqs = await rows<{ seq: number }>(
      `SELECT arg_max(seq, startUs) AS seq FROM (
         SELECT seq, startUs, ntile(${COMPARISON_LIMITS.captures}) OVER (ORDER BY startUs, seq) AS part
         FROM reports.captures WHERE ${where} AND NOT picked
       ) GROUP BY part ORDER BY part`,
    );
    return { counts, seqs };
  });
  const tally = new Tally(rack);
  Object.assign(tally.leftOut, { picked: counts.picked, beyondLimit: counts.fair - seqs.length });
  // One at a time, so that arming goes on meanwhile.
  for (const { seq } of seqs) {
    const summary = await report(seq);
    if (summary) tally.add(summary);
  }
  return tally;
}
