import uPlot from "uplot";
import { printable } from "../../base/printable.ts";
import { isNamed } from "../../base/task-names.ts";
import type { WanSeries } from "../../events/wan/usage.ts";
import { go } from "../location.ts";
import { axis, onDrag, plot, rateAxis, rateValue } from "../plot.ts";
import { CATEGORY_COLOURS, cssColour, REST_COLOUR } from "../theme.ts";

type Direction = WanSeries["directions"][number];
type Rates = Direction["router"];

/** Below this share of the link, its speed is left off the scale, since the stacks would be too thin to read. */
const LOW_SHARE = 0.3;

export interface Usage {
  label: string;
  direction: Direction;
  startMs: number;
  endMs: number;
  stepUs: number;
  linkBitsPerSecond: number | null;
  /** The same in both directions, so that an idle one looks idle. */
  topBitsPerSecond: number;
  /** The names that have a colour, the same in both directions. */
  coloured: string[];
}

/** The largest users of either direction. */
export function colouredNames({ directions }: WanSeries): string[] {
  const total = (rates: Rates): number => rates.reduce<number>((sum, rate) => sum + (rate ?? 0), 0);
  const stacks = directions.flatMap(({ stacks }) => stacks).sort((a, b) => total(b.rates) - total(a.rates));
  return [...new Set(stacks.map(({ name }) => name).filter(isNamed))].slice(0, CATEGORY_COLOURS.length);
}

export function colourOf(name: string, coloured: string[]): string {
  return CATEGORY_COLOURS[coloured.indexOf(name)] ?? REST_COLOUR;
}

export function topRate({ directions }: WanSeries, speed: number | null): number {
  const rates = directions.flatMap(({ router, stacks }) => [...router, ...sum(stacks)]);
  const peak = Math.max(...rates.map((rate) => rate ?? 0), 0);
  return peak === 0 || peak > LOW_SHARE * (speed ?? 0) ? Math.max(peak, speed ?? 1) : peak;
}

/** What the hosts counted, stacked, under the router's line. The space between them is unexplained. */
export function usagePlot(usage: Usage): HTMLElement {
  const { direction, startMs, endMs, stepUs, linkBitsPerSecond: speed, topBitsPerSecond, coloured } = usage;
  const rest = direction.stacks.filter(({ name }) => !coloured.includes(name));
  const layers = [
    ...direction.stacks
      .filter(({ name }) => coloured.includes(name))
      .map((stack) => ({ ...stack, colour: colourOf(stack.name, coloured) })),
    ...(rest.length > 0 ? [{ name: "others, or unattributed", rates: sum(rest), colour: REST_COLOUR }] : []),
  ];
  // One more point, so that the last step has an end.
  const padded = (rates: Rates): Rates => [...rates, rates.at(-1) ?? null];
  const times = padded(direction.router).map((_, index) => Math.min(startMs + (index * stepUs) / 1000, endMs) / 1000);
  // The highest first, since each area covers the foot of the one before.
  const areas = layers.map((layer, index) => ({ ...layer, top: padded(sum(layers.slice(0, index + 1))) })).reverse();
  const stepped = { paths: uPlot.paths.stepped?.({ align: 1 }), points: { show: false } };
  const clock = (seconds: number): string => new Date(seconds * 1000).toISOString();
  const tick = (seconds: number, step: number): string =>
    seconds % 86_400 === 0 || step >= 86_400
      ? clock(seconds).slice(5, 10)
      : clock(seconds).slice(11, step < 60 ? 19 : 16);
  return plot(`Usage, ${usage.label}`, () => [
    {
      height: 220,
      cursor: { y: false, points: { show: false }, drag: { setScale: false } },
      // The figures and the URL follow, so the range is asked for anew.
      hooks: onDrag((from, to) => go({ since: clock(Math.floor(from)), until: clock(Math.ceil(to)) })),
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      scales: { y: { range: [0, topBitsPerSecond * 1.05] } },
      axes: [
        axis({ size: 24, space: 80, values: (_, ticks, __, ___, step) => ticks.map((at) => tick(at, step)) }),
        rateAxis(80),
      ],
      series: [
        {
          label: "UTC",
          value: (_, seconds) => (seconds === null ? "–" : clock(seconds).slice(0, 19).replace("T", " ")),
        },
        ...areas.map(
          ({ name, colour, rates }): uPlot.Series => ({
            label: printable(name),
            fill: colour,
            width: 0,
            ...stepped,
            value: (chart, _, __, index) => rateValue(chart, index === null ? null : (rates[index] ?? null)),
          }),
        ),
        { label: "Router", stroke: cssColour("text"), width: 2, value: rateValue, ...stepped },
        { label: "Link speed", stroke: cssColour("muted"), dash: [4, 4], value: rateValue, ...stepped },
      ],
    },
    [times, ...areas.map(({ top }) => top), padded(direction.router), times.map(() => speed)],
  ]).element;
}

/** Null where none of them was measured. */
function sum(stacks: { rates: Rates }[]): Rates {
  return (stacks[0]?.rates ?? []).map((_, index) => {
    const measured = stacks.flatMap(({ rates }) => rates[index] ?? []);
    return measured.length > 0 ? measured.reduce((a, b) => a + b) : null;
  });
}
