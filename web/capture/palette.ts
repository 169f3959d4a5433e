import { FULL } from "../../formats/picture.ts";
import { cssColour, isDark } from "../theme.ts";
import type { Model } from "./model.ts";

type Rgb = [number, number, number];

/** Blue below half of line rate and orange above: the pair that colour blindness leaves furthest apart. */
const RAMPS = {
  light: { quiet: ["#edf3fa", "#4a86c5"], burst: ["#f59e1b", "#b83700"] },
  dark: { quiet: ["#1a2433", "#3f7fc4"], burst: ["#e0741a", "#ffd166"] },
};

/** The colour of each level, for each owner in the legend. By rate, all owners share one. */
function palette(model: Model, colour: string): Rgb[][] {
  const background = rgb(cssColour("card"));
  const { quiet, burst } = RAMPS[isDark() ? "dark" : "light"];
  const half = FULL / 2;
  const ramp = ([low = "", high = ""]: string[], share: number): Rgb => mix(rgb(low), rgb(high), share);
  const levels = (shade: (level: number) => Rgb): Rgb[] =>
    Array.from({ length: FULL + 1 }, (_, level) => (level === 0 ? background : shade(level)));
  const byRate = levels((level) => (level > half ? ramp(burst, level / half - 1) : ramp(quiet, level / half)));
  return model.legend.map((owner) =>
    colour === "rate"
      ? byRate
      : levels((level) => mix(background, rgb(owner.colour), level > half ? 1 : 0.1 + (0.45 * level) / half)),
  );
}

let packed: { model: Model; key: string; pixels: Uint32Array } | undefined;

/** The palette as pixels, at `owner * 256 + level`. Made once for each look, since every frame needs it. */
export function pixelPalette(model: Model, colour: string): Uint32Array {
  const key = `${colour} ${isDark()}`;
  if (packed?.model === model && packed.key === key) return packed.pixels;
  const bytes = new Uint8Array(model.legend.length * 256 * 4);
  for (const [owner, levels] of palette(model, colour).entries()) {
    for (const [level, shade] of levels.entries()) bytes.set([...shade, 255], (owner * 256 + level) * 4);
  }
  packed = { model, key, pixels: new Uint32Array(bytes.buffer) };
  return packed.pixels;
}

export function rateGradient(model: Model): string {
  const [levels = []] = palette(model, "rate");
  const stops = [1, FULL / 2, FULL / 2 + 1, FULL].map((level) => `rgb(${levels[level]}) ${(100 * level) / FULL}%`);
  return `linear-gradient(to right, ${stops})`;
}

function rgb(hex: string): Rgb {
  const value = Number.parseInt(hex.length === 4 ? hex.slice(1).replace(/./g, "$&$&") : hex.slice(1), 16);
  return [value >> 16, (value >> 8) & 255, value & 255];
}

function mix(a: Rgb, b: Rgb, share: number): Rgb {
  const channel = (i: 0 | 1 | 2): number => Math.round(a[i] + (b[i] - a[i]) * share);
  return [channel(0), channel(1), channel(2)];
}
