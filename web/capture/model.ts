// A report's picture, rearranged for drawing.

import { isNamed } from "../../base/task-names.ts";
import type { BurstOutline, Picture, PictureRow, RdmaRow } from "../../events/reports/picture.ts";
import type { RdmaPort } from "../../events/reports/rdma.ts";
import type { ReportPort } from "../../events/reports/report.ts";
import { type BlindSpot, blindSpotOf } from "../../formats/caveats.ts";
import { portLabels } from "../../formats/labels.ts";
import { CATEGORY_COLOURS, REST_COLOUR } from "../theme.ts";

const MAX_LABEL = 20;

export type RowBurst = BurstOutline & { row: Row };

export interface Row extends PictureRow {
  /** In an RDMA port's row, it stands only for the host. */
  port: ReportPort;
  rdma?: RdmaPort & Pick<RdmaRow, "unreadRuns" | "unratedRuns">;
  label: string;
  shortLabel: string;
  blindSpot: BlindSpot | undefined;
  bursts: RowBurst[];
  burstBytes: number;
}

export interface Model {
  report: Picture["report"];
  rows: Row[];
  bursts: RowBurst[];
  /** The tasks that have a colour, and last all the rest. */
  legend: { name: string; colour: string }[];
  /** A task's place in `legend`. */
  placeOf(task: string): number;
  colourOf(task: string): string;
}

export function buildModel({ report, rows: drawn, rdmaRows = [] }: Picture): Model {
  const coloured = report.tasks.filter(({ task }) => isNamed(task)).slice(0, CATEGORY_COLOURS.length);
  const legend = [
    ...coloured.map(({ task }, index) => ({ name: task, colour: CATEGORY_COLOURS[index] ?? REST_COLOUR })),
    { name: "others, or unattributed", colour: REST_COLOUR },
  ];
  const placeOf = (task: string): number => {
    const index = coloured.findIndex((candidate) => candidate.task === task);
    return index < 0 ? coloured.length : index;
  };
  const labels = portLabels(report.ports, MAX_LABEL);
  const own = report.ports.map((port, index): Row => {
    const { bursts, ...series } = drawn[index] as PictureRow;
    const { name = "", short = "" } = labels[index] ?? {};
    const burstBytes = bursts.reduce((sum, { bytes }) => sum + bytes, 0);
    const row: Row = {
      ...series,
      port,
      label: name,
      shortLabel: short,
      blindSpot: blindSpotOf(port),
      bursts: [],
      burstBytes,
    };
    row.bursts = bursts.map((burst) => ({ ...burst, row }));
    return row;
  });
  const rdma = rowsOfRdma(report, rdmaRows);
  // They follow their host's last port.
  const rows = own.flatMap((row, index) =>
    own[index + 1]?.port.host === row.port.host
      ? row
      : [row, ...rdma.filter(({ port }) => port.host === row.port.host)],
  );
  const colourOf = (task: string): string => legend[placeOf(task)]?.colour ?? REST_COLOUR;
  return { report, rows, bursts: rows.flatMap((row) => row.bursts), legend, placeOf, colourOf };
}

function rowsOfRdma({ ports, rdma = [] }: Model["report"], drawn: RdmaRow[]): Row[] {
  const own = drawn.map(({ port }) => rdma[port] as RdmaPort);
  const labels = portLabels([...own.map(({ host, device }) => ({ host, interface: device })), ...ports], MAX_LABEL);
  return drawn.flatMap(({ levels, ecnRuns, unreadRuns, unratedRuns }, index): Row[] => {
    const one = own[index] as RdmaPort;
    const port = ports.find(({ host }) => host === one.host);
    const { name: label = "", short: shortLabel = "" } = labels[index] ?? {};
    const series = { levels, ecnRuns, lossBuckets: [], bursts: [] };
    // It has no bursts, so it is ordered by what it received.
    const rest = { blindSpot: undefined, burstBytes: one.extraIngressBytes ?? 0 };
    return port ? [{ ...series, ...rest, port, label, shortLabel, rdma: { ...one, unreadRuns, unratedRuns } }] : [];
  });
}

export function endOf(burst: BurstOutline): number {
  return burst.startBucket + burst.lengthBuckets;
}

export function bitsPerSecond(bytes: number, { intervalUs }: Model["report"]): number {
  return (bytes * 8e6) / intervalUs;
}

/** Time from the window's start. */
export function offset(bucket: number, { intervalUs }: Model["report"]): string {
  return `${((bucket * intervalUs) / 1000).toLocaleString("en-US", { maximumFractionDigits: 3 })} ms`;
}
