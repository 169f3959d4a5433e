// A report's picture, rearranged for drawing.

import { isNamed } from "../../base/task-names.ts";
import type { BurstOutline, Picture, PictureRow } from "../../events/reports/picture.ts";
import type { ReportPort } from "../../events/reports/report.ts";
import { type BlindSpot, blindSpotOf } from "../../formats/caveats.ts";
import { portLabels } from "../../formats/labels.ts";
import { CATEGORY_COLOURS, REST_COLOUR } from "../theme.ts";

const MAX_LABEL = 20;

export type RowBurst = BurstOutline & { row: Row };

export interface Row extends PictureRow {
  port: ReportPort;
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

export function buildModel({ report, rows: drawn }: Picture): Model {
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
  const rows = report.ports.map((port, index): Row => {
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
  const colourOf = (task: string): string => legend[placeOf(task)]?.colour ?? REST_COLOUR;
  return { report, rows, bursts: rows.flatMap((row) => row.bursts), legend, placeOf, colourOf };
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
