// What a port is called in a heatmap, in the terminal and on the page.
import { printable } from "../base/printable.ts";
import type { ReportPort } from "../events/reports/report.ts";

/** From coarse to fine, so that a number or a word is cut in two only where nothing else tells the names apart. */
const PIECES = [/\p{L}+|\p{N}+|./gsu, /./gsu];

export interface PortLabel {
  /** Its host, and its interface where the host has several. */
  name: string;
  /** The same, printable, in about `room` characters. */
  short: string;
}

export function portLabels(ports: Pick<ReportPort, "host" | "interface">[], room: number): PortLabel[] {
  const tails = ports.map((port) =>
    ports.some((other) => other !== port && other.host === port.host) ? `/${port.interface}` : "",
  );
  const hostRoom = Math.max(room / 2, room - Math.max(0, ...tails.map(({ length }) => length)));
  const short = shortNames([...new Set(ports.map(({ host }) => printable(host)))], hostRoom);
  return ports.map(({ host }, index) => ({
    name: host + tails[index],
    short: short.get(printable(host)) + printable(tails[index] ?? ""),
  }));
}

/** Names that are too long lose what they share. Those that then look alike lose what they share among themselves. */
function shortNames(names: string[], room: number): Map<string, string> {
  const labels = new Map(names.map((name) => [name, name]));
  let groups = [names.filter((name) => [...name].length > room)];
  for (const pieces of [PIECES[0], ...PIECES] as RegExp[]) {
    for (const group of groups) {
      for (const [index, label] of withoutShared(group, pieces, room).entries()) labels.set(group[index] ?? "", label);
    }
    const alike = (label: string): string[] => names.filter((name) => labels.get(name) === label);
    groups = [...new Set(labels.values())].map(alike).filter(({ length }) => length > 1);
  }
  return labels;
}

function withoutShared(names: string[], pieces: RegExp, room: number): string[] {
  const split = names.map((name): string[] => name.match(pieces) ?? []);
  const shared = (at: (count: number) => number, most: number): number => {
    let count = 0;
    while (count < most && split.every((parts) => parts.at(at(count)) === split[0]?.at(at(count)))) count++;
    return count;
  };
  const most = names.length > 1 ? Math.min(...split.map(({ length }) => length)) - 1 : 0;
  const end = shared((count) => -1 - count, most);
  const from = (start: number): string[] =>
    split.map((parts) => `${start ? "…" : ""}${parts.slice(start, parts.length - end).join("")}${end ? "…" : ""}`);
  const start = shared((count) => count, most - end);
  const fitting = Array.from({ length: start + 1 }, (_, count) => count).find((count) =>
    from(count).every((label) => [...label].length <= room),
  );
  return from(fitting ?? start).map((label) => withoutMiddle([...label], room));
}

function withoutMiddle(letters: string[], room: number): string {
  const half = Math.floor((room - 1) / 2);
  return (letters.length > room ? [...letters.slice(0, half), "…", ...letters.slice(-half)] : letters).join("");
}
