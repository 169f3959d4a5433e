import type { ViewState } from "./view-state.ts";

/** The labels' column, and the margin on the right. Every strip shares them, so that times line up. */
export const LEFT = 132;
export const RIGHT = 12;
export const FONT = "11px system-ui, sans-serif";

export interface Surface {
  context: CanvasRenderingContext2D;
  /** Of the part that shows time. */
  width: number;
  /** Where a bucket starts. */
  x(bucket: number): number;
}

/** Sizes and clears a canvas, for drawing in CSS pixels. */
export function surface(
  canvas: HTMLCanvasElement,
  fullWidth: number,
  height: number,
  view: ViewState,
): Surface | undefined {
  const context = canvas.getContext("2d");
  const width = fullWidth - LEFT - RIGHT;
  if (!context || width <= 0) return undefined;
  const [across, down] = [Math.round(fullWidth * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${fullWidth}px`, height: `${height}px` });
  }
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, fullWidth, height);
  context.font = FONT;
  context.textBaseline = "middle";
  return { context, width, x: (bucket) => LEFT + ((bucket - view.from) / view.span) * width };
}

/**
 * The first bucket under each pixel column, and the one after its last. A column shows its highest bucket, never
 * their mean, or a 1 ms burst would fade as it does on a per-second graph.
 */
export function columns(width: number, view: ViewState): { starts: Int32Array; ends: Int32Array } {
  const edge = (column: number): number => Math.floor(view.from + (column * view.span) / width + 1e-9);
  const starts = Int32Array.from({ length: width }, (_, column) => edge(column));
  return { starts, ends: starts.map((start, column) => Math.max(start + 1, edge(column + 1))) };
}

/** Round buckets to label, about 100 pixels apart. */
export function ticks(width: number, { from, to, span }: ViewState): number[] {
  const rough = Math.max(1, (span * 100) / width);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}
