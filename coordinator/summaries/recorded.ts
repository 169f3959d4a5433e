// Counts over a range of time, with the share of it that was recorded.
import { nameMatcher } from "../../base/hostlist.ts";
import { compareNames } from "../../base/names.ts";
import { formatTime } from "../../base/units.ts";
import { sumBy } from "../../correlator/arrays.ts";
import type { Tally } from "../../events/agent/recorder.ts";
import type { Recorded } from "../../events/reports/recorded.ts";
import type { Selection } from "../read-model/scope.ts";
import { oneOf, type Rows } from "../read-model/sql.ts";
import { addTally, noTally } from "./slots.ts";

const SUMS = "sum(bursts) AS bursts, sum(lossyBursts) AS lossyBursts, sum(lostPackets) AS lostPackets";

export interface Basis {
  /** The schema to add up, the length of its slots, and the one that reaches furthest back. */
  schema: string;
  slotUs: number;
  longestSchema: string;
  nowUs: number;
  /** Every summary of a time before this should have been stored. */
  dueUs: number;
  /** How many hosts each rack has now. */
  hosts: Map<string, number>;
}

type RackSums = Tally & { rack: string; hosts: number; coveredUs: number; lossExact: boolean };

/** Undefined where the range ends before the first summary, or where none names the workload. */
export async function recordedIn(
  rows: Rows,
  basis: Basis,
  selection: Selection,
  most: number,
): Promise<Recorded | undefined> {
  const { schema, slotUs, longestSchema, nowUs, dueUs, hosts } = basis;
  const { sinceUs = 0, untilUs = nowUs, workload } = selection;
  const [known] = await rows<{ firstUs: number | null; lastUs: number | null }>(
    `SELECT min(fromUs) AS firstUs, max(toUs) AS lastUs FROM ${longestSchema}.racks`,
  );
  const [startUs, endUs] = [sinceUs - (sinceUs % slotUs), Math.ceil(untilUs / slotUs) * slotUs];
  const fromUs = Math.max(startUs, known?.firstUs ?? Infinity);
  const toUs = Math.min(endUs, nowUs, Math.max(dueUs, known?.lastUs ?? 0));
  if (fromUs >= toUs) return undefined;

  const range = `startUs >= ${startUs} AND startUs < ${endUs}`;
  const heard = await rows<RackSums>(
    `SELECT rack, ${SUMS}, max(hosts) AS hosts, sum(coveredUs) AS coveredUs, bool_and(lossExact) AS lossExact
     FROM ${schema}.racks WHERE ${range} GROUP BY rack`,
  );
  const matches = nameMatcher(selection.racks ?? ["*"]);
  let racks = heard.filter(({ rack }) => matches(rack));
  const values = { racks: racks.map(({ rack }) => rack), workload };
  const where = [
    range,
    racks.length < heard.length ? oneOf("rack", "racks") : [],
    workload ? "workload = $workload" : [],
  ];
  const ofWorkloads = `FROM ${schema}.workloads WHERE ${where.flat().join(" AND ")}`;
  // A rack that grew or shrank counts at its largest, so that the share is never too high.
  const sizes = new Map(workload ? [] : [...hosts].filter(([rack]) => matches(rack)));
  if (workload) {
    const own = await rows<Tally & { rack: string }>(`SELECT rack, ${SUMS} ${ofWorkloads} GROUP BY rack`, values);
    const whole = new Map(racks.map((one) => [one.rack, one]));
    racks = own.map((one) => ({ ...(whole.get(one.rack) as RackSums), ...one, lossExact: false }));
    if (racks.length === 0) return undefined;
  }
  for (const one of racks) sizes.set(one.rack, Math.max(one.hosts, hosts.get(one.rack) ?? 0));

  const share = (coveredUs: number, hostCount: number): number =>
    Math.min(1, coveredUs / (Math.max(1, hostCount) * (toUs - fromUs)));
  const total = noTally();
  for (const one of racks) addTally(total, one);
  return {
    from: formatTime(fromUs),
    to: formatTime(toUs),
    ...total,
    lossExact: racks.every(({ lossExact }) => lossExact),
    coveredShare: share(
      sumBy(racks, ({ coveredUs }) => coveredUs),
      sumBy([...sizes.values()], Number),
    ),
    racks: racks
      .sort((a, b) => b.lostPackets - a.lostPackets || b.bursts - a.bursts || compareNames(a.rack, b.rack))
      .slice(0, most)
      .map(({ hosts: _, coveredUs, ...one }) => ({ ...one, coveredShare: share(coveredUs, sizes.get(one.rack) ?? 0) })),
    workloads: await rows(
      `SELECT workload, ${SUMS} ${ofWorkloads} GROUP BY workload ORDER BY 4 DESC, 2 DESC, workload LIMIT ${most}`,
      values,
    ),
  };
}
