import { printable } from "../../base/printable.ts";
import { cssColour } from "../theme.ts";
import { columns, LEFT, type Surface, surface } from "./canvas.ts";
import { endOf, type Row } from "./model.ts";
import { pixelPalette } from "./palette.ts";
import type { ViewState } from "./view-state.ts";

export const BOX_HEIGHT = 480;
const NAMED_HEIGHT = 12;
const MAX_LABEL = 20;
/** Marks closer than this would only hide each other and the row. */
const MARK_GAP = 7;

const pixels = document.createElement("canvas");

export function rowHeight({ rows, size }: ViewState): number {
  return Math.min(Math.max(Math.floor(BOX_HEIGHT / rows.length), size === "named" ? NAMED_HEIGHT : 1), 28);
}

/** Draws the rows that show at `scrollTop`, so that a frame costs the same for any rack. */
export function drawRows(canvas: HTMLCanvasElement, fullWidth: number, scrollTop: number, view: ViewState): void {
  const height = rowHeight(view);
  const boxHeight = Math.min(BOX_HEIGHT, height * view.rows.length);
  const sheet = surface(canvas, fullWidth, boxHeight, view);
  const first = Math.floor(scrollTop / height);
  const rows = view.rows.slice(first, Math.ceil((scrollTop + boxHeight) / height));
  if (!sheet || rows.length === 0) return;
  const { context, width } = sheet;
  const ink = {
    text: cssColour("text"),
    muted: cssColour("muted"),
    card: cssColour("card"),
    accent: cssColour("accent"),
  };
  context.translate(0, first * height - scrollTop);
  context.imageSmoothingEnabled = false;
  context.drawImage(paint(rows, width, view), LEFT, 0, width, rows.length * height);
  for (const [index, row] of rows.entries()) {
    const top = index * height;
    if (height >= NAMED_HEIGHT) {
      context.fillStyle = ink.card;
      context.fillRect(LEFT, top + height - 1, width, 1);
      context.fillStyle = row === view.row ? ink.accent : row.bursts.length > 0 ? ink.text : ink.muted;
      label(sheet, row, top + height / 2, ink.muted);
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
  let at = 0;
  for (const { level, owner } of rows) {
    for (let column = 0; column < width; column++) {
      let peak = starts[column] ?? 0;
      for (let i = peak + 1, end = ends[column] ?? 0; i < end; i++) if ((level[i] ?? 0) > (level[peak] ?? 0)) peak = i;
      out[at++] = colours[(owner[peak] ?? 0) * 256 + (level[peak] ?? 0)] ?? 0;
    }
  }
  if (pixels.width !== width || pixels.height !== rows.length) Object.assign(pixels, { width, height: rows.length });
  pixels.getContext("2d")?.putImageData(image, 0, 0);
  return pixels;
}

function label({ context, width }: Surface, { label: name, port }: Row, y: number, muted: string): void {
  // Hosts differ at the start of a domain name and at the end of a numbered one, so the middle goes.
  const letters = [...printable(name)];
  const short = letters.length > MAX_LABEL ? [...letters.slice(0, 11), "…", ...letters.slice(-8)] : letters;
  context.textAlign = "right";
  context.fillText(short.join(""), LEFT - 6, y, LEFT - 8);
  if (port.status === "sampled") return;
  context.textAlign = "left";
  context.fillStyle = muted;
  context.fillText(printable(`${port.status}: ${port.reason ?? ""}`).slice(0, width / 6), LEFT + 4, y);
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
  context.strokeStyle = ink.accent;
  context.strokeRect(LEFT + 0.5, top + 0.5, width - 1, height - 1);
  const { burst } = view;
  if (!burst || endOf(burst) < view.from || burst.startBucket > view.to) return;
  const left = Math.max(LEFT, x(burst.startBucket));
  Object.assign(context, { strokeStyle: ink.text, lineWidth: 2 });
  context.strokeRect(left - 2, top, Math.min(LEFT + width, x(endOf(burst))) - left + 4, height);
}
