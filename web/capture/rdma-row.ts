// What sets an RDMA port's row of the heatmap apart.
import { percent } from "../../base/wording.ts";
import { FULL } from "../../formats/picture.ts";
import { candidatesOf, stepOf } from "../../formats/rdma.ts";
import { type Child, h } from "../dom.ts";
import { LEFT, type Surface } from "./canvas.ts";
import type { Row } from "./model.ts";

type Rdma = NonNullable<Row["rdma"]>;

/** Where a level of 0 is not idleness: dots for what was not read, and a bar for traffic of an unknown share. */
export function markRdma(
  { context, width, x }: Surface,
  { unreadRuns, unratedRuns }: Rdma,
  top: number,
  height: number,
  inks: Record<"muted" | "accent", string>,
): void {
  const across = (runs: [number, number][]): [number, number][] =>
    runs
      .map(([start, end]): [number, number] => [Math.max(LEFT, x(start)), Math.min(LEFT + width, x(end))])
      .filter(([left, right]) => left < right);
  const bar = Math.ceil(height / 3);
  const y = top + Math.floor((height - bar) / 2);
  context.fillStyle = inks.muted;
  for (const [left, right] of across(unreadRuns))
    for (let at = left; at < right; at += 4) context.fillRect(at, y, 1, bar);
  context.fillStyle = inks.accent;
  for (const [left, right] of across(unratedRuns)) context.fillRect(left, y, Math.max(1, right - left), bar);
}

export function rdmaLegend(rows: Row[]): Child {
  const all = rows.flatMap(({ rdma }) => rdma ?? []);
  return [
    all.length > 0 && h("span", {}, "RDMA rows: the mean from one reading to the next"),
    all.some(({ unratedRuns }) => unratedRuns.length > 0) && h("span", {}, "▬ an unknown share"),
    all.some(({ unreadRuns }) => unreadRuns.length > 0) && h("span", {}, "┄ not read"),
  ];
}

export function rdmaTip(rdma: Rdma, level: number, bucket: number): Child[] {
  const within = (runs: [number, number][]): boolean => runs.some(([start, end]) => start <= bucket && bucket < end);
  const amount = within(rdma.unratedRuns) ? "an unknown share" : `about ${percent(level / FULL)}`;
  return [
    within(rdma.unreadRuns) ? "RDMA: not read" : `RDMA: ${amount} of line rate, read every ${stepOf(rdma)}`,
    `Candidates: ${candidatesOf(rdma)}`,
  ];
}
