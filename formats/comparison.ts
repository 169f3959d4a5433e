// A comparison, for the terminal and the page alike.
import { formatBitsPerSecond, formatDuration } from "../base/units.ts";
import { counted } from "../base/wording.ts";
import type { Change, Comparison, Rates, Side } from "../events/reports/comparison.ts";
import { type Link, type Sheet, type SheetColumn, type SheetTable, sheetTable, toSecond } from "./sheet.ts";

const TONES = { better: "ok", worse: "critical", same: "info", unclear: "warning" } as const;
const CHANGES: Record<Change, string> = {
  lower: "lower",
  higher: "higher",
  same: "no different",
  unclear: "too little to tell",
};

export function comparisonSheet(comparison: Comparison): Sheet {
  const { verdict, headline, caveats, a, b } = comparison;
  return {
    // All clear is only for a rack that was seen whole.
    tone: verdict === "better" && b.partialCaptures > 0 ? "warning" : TONES[verdict],
    headline,
    caveats,
    facts: [
      ["A", describe(a)],
      ["B", describe(b)],
    ],
    tables: [figures(comparison), workloads(comparison)],
  };
}

function describe({ rack, captureId, from, to, captures, seconds }: Side): (string | Link)[] {
  const when = from && to ? (from === to ? ` at ${toSecond(from)}` : ` from ${toSecond(from)} to ${toSecond(to)}`) : "";
  return [
    captureId === null ? counted(captures, "capture") : { to: "capture", name: captureId },
    " of rack ",
    { to: "rack", name: rack },
    captures > 0 ? `${when}, ${formatDuration(seconds * 1e6)} sampled` : "",
  ];
}

function figures({ a, b, loss, contention }: Comparison): SheetTable {
  type Row = [title: string, cell: (side: Side) => string | null, change?: Change];
  const column = (title: string, side: Side): SheetColumn<Row> => [
    title,
    ([, cell]) => (side.captures > 0 ? cell(side) : null),
    true,
  ];
  return sheetTable<Row>(
    "Rates",
    [
      ["Figure", ([title]) => title],
      column("A", a),
      column("B", b),
      ["B is", ([, , change]) => (change ? CHANGES[change] : "")],
    ],
    [
      ["Lost packets a second", lostRate, loss],
      ["Lost packets a GB received", (side) => rate(side.lostPacketsPerGigabyte, side.lossExact)],
      ["Lossy bursts a second", (side) => rate(side.lossyBurstsPerSecond)],
      ["Bursts a second", (side) => rate(side.burstsPerSecond)],
      ["Mean contention", (side) => rate(side.meanContention), contention],
      ["Traffic in", (side) => speed(side.ingressBytesPerSecond)],
    ],
  );
}

function workloads(comparison: Comparison): SheetTable {
  type Row = Comparison["workloads"][number];
  const both = (title: string, cell: (rates: Rates) => string | null): SheetColumn<Row> => [
    title,
    ({ a, b }) => [a, b].map((rates) => (rates ? (cell(rates) ?? "unknown") : "absent")).join(" → "),
    true,
  ];
  return sheetTable<Row>(
    "Workloads, A → B",
    [
      ["Workload", ({ workload }) => ({ to: "workload", name: workload })],
      both("Lost packets a second", lostRate),
      both("Traffic in", (rates) => speed(rates.ingressBytesPerSecond)),
      both("In bursts", (rates) => speed(rates.burstBytesPerSecond)),
      both("Contended", (rates) => speed(rates.contendedBytesPerSecond)),
    ],
    // With one side empty, every workload would seem to have left.
    comparison.a.captures > 0 && comparison.b.captures > 0 ? comparison.workloads : [],
  );
}

function lostRate({ lostPacketsPerSecond, lossExact }: Rates): string | null {
  return rate(lostPacketsPerSecond, lossExact);
}

function rate(value: number | null, exact = true): string | null {
  return value === null ? null : `${exact ? "" : "≥"}${value.toLocaleString("en-US", { maximumSignificantDigits: 3 })}`;
}

function speed(bytesPerSecond: number | null): string | null {
  return bytesPerSecond === null ? null : formatBitsPerSecond(8 * bytesPerSecond);
}
