// Marks for the rows whose blankness is not idleness. Each is a pattern, so that it shows at any height and in any colours.
import type { BlindSpot } from "../../formats/caveats.ts";
import { LEFT, type Surface } from "./canvas.ts";

/** `dashes` are drawn along the whole row. */
const BLIND_SPOTS: Record<BlindSpot, { ink: "muted" | "warning"; dashes: [on: number, off: number] | null }> = {
  "not sampled": { ink: "muted", dashes: [2, 2] },
  "link down": { ink: "warning", dashes: [8, 8] },
  "no clock bound": { ink: "warning", dashes: null },
};

export function markBlindSpot(
  { context, width }: Surface,
  kind: BlindSpot,
  top: number,
  height: number,
  inks: Record<"muted" | "warning", string>,
): void {
  const { ink, dashes } = BLIND_SPOTS[kind];
  context.fillStyle = inks[ink];
  if (!dashes) {
    context.fillRect(LEFT - 9, top, 7, height);
    return;
  }
  const [on, off] = dashes;
  // A link may have been up for part of the window, and that traffic still shows.
  context.globalAlpha = 0.45;
  for (let x = 0; x + on <= width; x += on + off) context.fillRect(LEFT + x, top, on, height);
  context.globalAlpha = 1;
}

/** The same pattern as a CSS background, for the legend. */
export function blindSpotPattern(kind: BlindSpot): string {
  const { ink, dashes } = BLIND_SPOTS[kind];
  const [on, off] = dashes ?? [7, 17];
  const colour = `color-mix(in srgb, var(--${ink}) ${dashes ? 45 : 100}%, transparent)`;
  return `repeating-linear-gradient(to left, ${colour} 0 ${on}px, transparent 0 ${on + off}px)`;
}
