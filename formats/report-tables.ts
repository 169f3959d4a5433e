// A report as flat tables, for spreadsheets and data frames. Columns may be added, and are never renamed.

import { formatTime, parseTimeUs } from "../base/units.ts";
import type { Report } from "../events/reports/report.ts";
import { COUNT_NAMES } from "../events/reports/switch-counts.ts";
import { ADDED_SERIES, COUNTERS, SERIES } from "../events/samples/series.ts";
import { csvLines, type Value } from "./csv.ts";
import type { ParquetColumn } from "./parquet.ts";

export interface Table {
  columns: ParquetColumn[];
  rows(report: Report): Iterable<Value[]>;
}

type Column<Row> = [name: string, type: ParquetColumn["type"], value: (row: Row, report: Report) => Value];

function table<Row>(rowsOf: (report: Report) => Iterable<Row>, own: Column<Row>[]): Table {
  const columns: Column<Row>[] = [
    ["captureId", "text", (_, report) => report.captureId],
    ["rack", "text", (_, report) => report.rack],
    ["origin", "text", (_, report) => report.origin],
    ...own,
  ];
  return {
    columns: columns.map(([name, type]) => ({ name, type })),
    *rows(report) {
      for (const row of rowsOf(report)) yield columns.map(([, , value]) => value(row, report));
    },
  };
}

function fields<Key extends string>(type: ParquetColumn["type"], ...keys: Key[]): Column<{ [K in Key]?: Value }>[] {
  return keys.map((key) => [key, type, (row) => row[key]]);
}

function* buckets(report: Report): Generator<{ port: Report["ports"][number]; bucket: number; timeUs: number }> {
  const startUs = parseTimeUs(report.start);
  for (const port of report.ports.filter(({ series }) => series)) {
    for (let bucket = 0; bucket < report.buckets; bucket++)
      yield { port, bucket, timeUs: startUs + bucket * report.intervalUs };
  }
}

/** A value that covers several buckets stands in the first of them. */
function counterAt({ counters }: Report["ports"][number], name: string, bucket: number): Value {
  return counters?.[name]?.series?.[bucket / (counters[name].step ?? 1)];
}

type Bucket = ReturnType<typeof buckets> extends Generator<infer Row> ? Row : never;

export const REPORT_TABLES = {
  series: table<Bucket>(buckets, [
    ["host", "text", ({ port }) => port.host],
    ["interface", "text", ({ port }) => port.interface],
    ["bucket", "integer", ({ bucket }) => bucket],
    ["time", "timeUs", ({ timeUs }) => timeUs],
    ...SERIES.map((name): Column<Bucket> => [name, "integer", ({ port, bucket }) => port.series?.[name]?.[bucket]]),
    ["contention", "integer", ({ bucket }, { contention }) => contention.series?.[bucket]],
    ["lostPackets", "integer", ({ port, bucket }) => port.loss?.series?.[bucket]],
    ...ADDED_SERIES.map(
      (name): Column<Bucket> => [name, "integer", ({ port, bucket }) => counterAt(port, name, bucket)],
    ),
  ]),
  bursts: table<Report["bursts"][number]>(
    (report) => report.bursts,
    [
      ...fields("text", "host", "interface"),
      ["time", "timeUs", ({ startBucket }, report) => parseTimeUs(report.start) + startBucket * report.intervalUs],
      ...fields("integer", "startBucket", "lengthBuckets", "bytes", "peakBytes", "maxContention", "maxFlows"),
      ...fields("integer", "retransmitBytes", "ecnBytes"),
      ...fields("boolean", "lossy"),
      ["topTask", "text", ({ tasks }) => tasks[0]?.task],
      ["topTaskBytes", "integer", ({ tasks }) => tasks[0]?.bytes],
      ...fields("integer", "lostPackets"),
      ["topSender", "text", ({ senders }) => senders?.[0]?.address],
      ["topSenderHost", "text", ({ senders }) => senders?.[0]?.host],
      ["topSenderBytes", "integer", ({ senders }) => senders?.[0]?.bytes],
    ],
  ),
  tasks: table<Report["tasks"][number]>(
    (report) => report.tasks,
    [
      ...fields("text", "task", "workload", "user"),
      ["hosts", "integer", ({ hosts }) => hosts.length],
      ...fields("integer", "ingressBytes", "egressBytes", "burstBytes", "contendedBytes", "lostPackets", "resentBytes"),
    ],
  ),
  ports: table<Report["ports"][number]>(
    (report) => report.ports,
    [
      ...fields("text", "host", "interface", "switch", "status", "reasonCode"),
      ...fields("float", "clockErrorUs"),
      ...fields("integer", "linkBitsPerSecond", "burstCount", "nicDrops"),
      ...COUNTERS.map((name): Column<Report["ports"][number]> => [name, "integer", ({ totals }) => totals[name]]),
      ...fields("boolean", "linkDown"),
      ["lostPackets", "integer", ({ loss }) => loss?.packets],
      ["lossExact", "boolean", ({ loss }) => loss?.exact],
      ...ADDED_SERIES.map(
        (name): Column<Report["ports"][number]> => [name, "integer", ({ counters }) => counters?.[name]?.total],
      ),
      ["switchPort", "text", ({ switchSide, switchPort }) => switchSide?.port ?? switchPort],
      ...COUNT_NAMES.map(
        (name): Column<Report["ports"][number]> => [
          `switch${name.charAt(0).toUpperCase()}${name.slice(1)}`,
          "integer",
          ({ switchSide }) => switchSide?.counts?.[name],
        ],
      ),
      ["switchFrom", "text", ({ switchSide }) => switchSide?.counts?.from],
      ["switchTo", "text", ({ switchSide }) => switchSide?.counts?.to],
    ],
  ),
};

export function* rowsOf({ rows }: Table, reports: Iterable<Report>): Generator<Value[]> {
  for (const report of reports) yield* rows(report);
}

export function tableCsv(chosen: Table, reports: Iterable<Report>): Iterable<string> {
  const { columns } = chosen;
  function* readable(): Generator<Value[]> {
    for (const row of rowsOf(chosen, reports)) {
      yield row.map((value, index) => (columns[index]?.type === "timeUs" ? formatTime(Number(value)) : value));
    }
  }
  return csvLines(
    columns.map(({ name }) => name),
    readable(),
  );
}
