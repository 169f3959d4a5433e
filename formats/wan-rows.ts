// Traffic between sites, for other programs.
import type { WanUsage } from "../events/wan/usage.ts";
import { csvLines, type Value } from "./csv.ts";

function tabulate({ by, rows }: WanUsage): { names: string[]; values: Value[][] } {
  const keys = by.flatMap((key) => (key === "peer" ? ([key, "peerHost"] as const) : [key]));
  const names = [...keys, "measuredAt", "fromSite", "toSite", "bytes"] as const;
  return { names: [...names], values: rows.map((row) => names.map((name) => row[name])) };
}

export function usageCsv(usage: WanUsage): string {
  const { names, values } = tabulate(usage);
  return [...csvLines(names, values)].join("");
}

export async function usageParquet(usage: WanUsage): Promise<Buffer> {
  const { toParquet } = await import("./parquet.ts");
  const { names, values } = tabulate(usage);
  return toParquet(
    names.map((name) => ({ name, type: name === "bytes" ? "integer" : "text" })),
    values,
  );
}

/** A document for each row. With a link, one more follows that has all the rest, and no `bytes`. */
export function usageDocuments({ rows, by: _by, series: _series, ...rest }: WanUsage): object[] {
  return rest.link ? [...rows, rest] : rows;
}
