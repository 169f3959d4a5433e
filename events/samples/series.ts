// Every per-bucket series of a port, declared once. Sample sets, reports, exports and the page all read this table.

export interface SeriesSpec {
  label: string;
  unit: "bytes" | "packets" | "flows";
  /** How buckets combine into a longer span. Only a series that sums has a total. */
  merge: "sum" | "max";
  /**
   * Where a report's port holds it. Released readers reject unknown keys in `series` and `totals`, so those are
   * closed, and a new series leaves this out to go in `counters`.
   */
  field?: "series" | "loss";
}

/** A name is stored in sample sets and is a column in exports, so it is never changed or reused. */
export const SERIES_TABLE = {
  ingressBytes: { label: "In", unit: "bytes", merge: "sum", field: "series" },
  egressBytes: { label: "Out", unit: "bytes", merge: "sum", field: "series" },
  ingressEcnBytes: { label: "ECN-marked", unit: "bytes", merge: "sum", field: "series" },
  ingressRetransmitBytes: { label: "Retransmitted in", unit: "bytes", merge: "sum", field: "series" },
  egressRetransmitBytes: { label: "Sent again", unit: "bytes", merge: "sum", field: "series" },
  ingressCrossSiteBytes: { label: "From other sites", unit: "bytes", merge: "sum", field: "series" },
  egressCrossSiteBytes: { label: "To other sites", unit: "bytes", merge: "sum", field: "series" },
  /** Rounded estimates. */
  flows: { label: "Flows", unit: "flows", merge: "max", field: "series" },
  /** Ingress, in the bucket where the loss happened. */
  lostPackets: { label: "Lost packets", unit: "packets", merge: "sum", field: "loss" },
  /** The part of `lostPackets` that, going by the packet after it, had no data. */
  lostAcknowledgements: { label: "Lost acknowledgements", unit: "packets", merge: "sum" },
} as const satisfies Record<string, SeriesSpec>;

export type SeriesName = keyof typeof SERIES_TABLE;
type NameWith<Spec> = { [N in SeriesName]: (typeof SERIES_TABLE)[N] extends Spec ? N : never }[SeriesName];

export function specOf(name: SeriesName): SeriesSpec {
  return SERIES_TABLE[name];
}

export const ALL_SERIES = Object.keys(SERIES_TABLE) as SeriesName[];

/** The keys of a report's `series`. */
export const SERIES = ALL_SERIES.filter((name) => specOf(name).field === "series") as NameWith<{ field: "series" }>[];

/** The keys of a report's `totals`. */
export const COUNTERS = SERIES.filter((name) => specOf(name).merge === "sum") as NameWith<{
  field: "series";
  merge: "sum";
}>[];

/** Those that a report's port holds in `counters`. */
export const ADDED_SERIES: SeriesName[] = ALL_SERIES.filter((name) => specOf(name).field === undefined);

export function isSeries(name: string): name is SeriesName {
  return Object.hasOwn(SERIES_TABLE, name);
}
