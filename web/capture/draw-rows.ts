import { printable } from "../../base/printable.ts";
import { cssColour } from "../theme.ts";
import { markBlindSpot } from "./blind-spots.ts";
import { columns, LEFT, type Surface, surface } from "./canvas.ts";
import { ifLoaded } from "./details.ts";
import { endOf, type Row } from "./model.ts";
import { pixelPalette } from "./palette.ts";
import { markRdma } from "./rdma-row.ts";
import type { ViewState } from "./view-state.ts";

const NAMED_HEIGHT = 12;
/** What must fit on the screen with the rows: the toolbar, the contention line, the legend and a host's plot. */
const OTHERS_HEIGHT = 400;
/** Marks closer than this would only hide each other and the row. */
const MARK_GAP = 7;

const pixels = document.createElement("canvas");

export function boxHeight(): number {
  return Math.min(Math.max(innerHeight - OTHERS_HEIGHT, 200), 480);
}

export function rowHeight({ rows, size }: ViewState): number {
  return Math.min(Math.max(Math.floor(boxHeight() / rows.length), size === "named" ? NAMED_HEIGHT : 1), 28);
}

/** Draws the rows that show at `scrollTop`, so that a frame costs the same for any rack. */
export function drawRows(canvas: HTMLCanvasElement, fullWidth: number, scrollTop: number, view: ViewState): void {
  const height = rowHeight(view);
  const shownHeight = Math.min(boxHeight(), height * view.rows.length);
  const sheet = surface(canvas, fullWidth, shownHeight, view);
  const first = Math.floor(scrollTop / height);
  const rows = view.rows.slice(first, Math.ceil((scrollTop + shownHeight) / height));
  if (!sheet || rows.length === 0) return;
  const { context, width } = sheet;
  const ink = {
    text: cssColour("text"),
    muted: cssColour("muted"),
    card: cssColour("card"),
    accent: cssColour("accent"),
    warning: cssColour("warning"),
  };
  context.translate(0, first * height - scrollTop);
  context.imageSmoothingEnabled = false;
  context.drawImage(paint(rows, width, view), LEFT, 0, width, rows.length * height);
  for (const [index, row] of rows.entries()) {
    const top = index * height;
    if (row.blindSpot) markBlindSpot(sheet, row.blindSpot, top, height, ink);
    if (row.rdma) markRdma(sheet, row.rdma, top, height, ink);
    if (height >= NAMED_HEIGHT) {
      context.fillStyle = ink.card;
      context.fillRect(LEFT, top + height - 1, width, 1);
      context.fillStyle = row === view.row ? ink.accent : row.bursts.length > 0 ? ink.text : ink.muted;
      label(sheet, row, top + height / 2, ink);
    }
  }
  Object.assign(context, { fillStyle: ink.text, strokeStyle: ink.card, lineWidth: 1 });
  for (const [index, row] of rows.entries()) marks(sheet, row, index * height, height, view);
  if (view.row && rows.includes(view.row)) outline(sheet, rows.indexOf(view.row) * height, height, view, ink);
}

/** One pixel for each row and column. */
function paint(rows: Row[], width: number, view: ViewState): HTMLCanvasElement {
  const colours = pixelPalette(view.model, view.colour);
  const { starts, ends } = columns(width, view);
  const image = new ImageData(width, rows.length);
  const out = new Uint32Array(image.data.buffer);
  const rest = view.model.legend.length - 1;
  let at = 0;
  const receivers = view.colour === "task" ? ifLoaded(view.details.get("receivers")) : undefined;
  for (const { levels: level, port, rdma } of rows) {
    const { tasks = [], byBucket = [] } = receivers?.find(({ host }) => host === port.host && !rdma) ?? {};
    const places = tasks.map(view.model.placeOf);
    for (let column = 0; column < width; column++) {
      let peak = starts[column] ?? 0;
      for (let i = peak + 1, end = ends[column] ?? 0; i < end; i++) if ((level[i] ?? 0) > (level[peak] ?? 0)) peak = i;
      out[at++] =
        colours[(places.length > 0 ? (places[byBucket[peak] ?? 0] ?? rest) : rest) * 256 + (level[peak] ?? 0)] ?? 0;
    }
  }
  if (pixels.width !== width || pixels.height !== rows.length) Object.assign(pixels, { width, height: rows.length });
  pixels.getContext("2d")?.putImageData(image, 0, 0);
  return pixels;
}

function label(
  { context, width }: Surface,
  { shortLabel, port, rdma }: Row,
  y: number,
  ink: Record<"card" | "text", string>,
): void {
  context.textAlign = "right";
  context.fillText(shortLabel, LEFT - 12, y, LEFT - 14);
  if (port.status === "sampled" || rdma) return;
  const words = printable(`${port.status}: ${port.reason ?? ""}`).slice(0, width / 6);
  Object.assign(context, { textAlign: "left", fillStyle: ink.card });
  context.fillRect(LEFT + 12, y - NAMED_HEIGHT / 2, context.measureText(words).width + 8, NAMED_HEIGHT);
  context.fillStyle = ink.text;
  context.fillText(words, LEFT + 16, y);
}

/** A triangle for loss, and a bar under ECN marks: shapes, so that they need no colour. */
function marks({ context, x }: Surface, row: Row, top: number, height: number, view: ViewState): void {
  const inView = (bucket: number): boolean => bucket >= view.from && bucket + 1 <= view.to;
  const bar = Math.min(2, Math.ceil(height / 3));
  const foot = top + height - bar - (height >= NAMED_HEIGHT ? 1 : 0);
  for (const [start, end] of row.ecnRuns) {
    if (end <= view.from || start >= view.to) continue;
    const left = Math.round(x(Math.max(start, view.from)));
    context.fillRect(left, foot, Math.max(2, Math.round(x(Math.min(end, view.to))) - left), bar);
  }
  const size = Math.min(7, Math.max(3, height * 0.55));
  let last = Number.NEGATIVE_INFINITY;
  for (const bucket of row.lossBuckets) {
    const middle = x(bucket + 0.5);
    if (!inView(bucket) || middle - last < MARK_GAP) continue;
    last = middle;
    context.beginPath();
    context.moveTo(middle - size * 0.6, top);
    context.lineTo(middle + size * 0.6, top);
    context.lineTo(middle, top + size);
    context.closePath();
    if (height >= NAMED_HEIGHT) context.stroke();
    context.fill();
  }
}

function outline(
  sheet: Surface,
  top: number,
  height: number,
  view: ViewState,
  ink: Record<"accent" | "text", string>,
): void {
  const { context, width, x } = sheet;
  if (height < NAMED_HEIGHT) {
    // Thin rows have no labels, but the selected one needs to be found.
    const middle = Math.min(Math.max(top + height / 2, 6), view.rows.length * height - 6);
    Object.assign(context, { fillStyle: ink.accent, textAlign: "right" });
    context.fillText(`${view.row?.shortLabel} ▸`, LEFT - 12, middle, LEFT - 14);
  }
  context.strokeStyle = ink.accent;
  context.strokeRect(LEFT + 0.5, top + 0.5, width - 1, height - 1);
  const { burst } = view;
  if (!burst || endOf(burst) < view.from || burst.startBucket > view.to) return;
  const left = Math.max(LEFT, x(burst.startBucket));
  Object.assign(context, { strokeStyle: ink.text, lineWidth: 2 });
  context.strokeRect(left - 2, top, Math.min(LEFT + width, x(endOf(burst))) - left + 4, height);
}
