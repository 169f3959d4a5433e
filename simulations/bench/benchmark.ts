export interface Row {
  what: string;
  /** With its unit, as in "1.6× (38 ns)". */
  measured: string;
  /** Absent for a figure that is only there for scale. */
  target?: string;
  /** Whether the figure meets the target. */
  met?: boolean;
}

/** What each NAME.bench.ts in this folder exports. */
export interface Benchmark {
  title: string;
  run(): Row[] | Promise<Row[]>;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}
