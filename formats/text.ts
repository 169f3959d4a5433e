// Widths as a terminal counts them, and colour. Text comes here already made printable.
import stringWidth from "string-width";

const GRAPHEMES = new Intl.Segmenter();

export function widthOf(text: string): number {
  return stringWidth(text);
}

export function pad(text: string, width: number, align: "left" | "right" = "left"): string {
  const fill = " ".repeat(Math.max(0, width - widthOf(text)));
  return align === "left" ? text + fill : fill + text;
}

/** Cuts the middle out, because names that share a start differ at the end. */
export function shorten(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  const parts = Array.from(GRAPHEMES.segment(text), ({ segment }) => segment);
  const take = (from: string[], room: number): string[] => {
    let used = 0;
    return from.filter((part) => {
      used += widthOf(part);
      return used <= room;
    });
  };
  const head = take(parts, Math.ceil((width - 1) / 2)).join("");
  return `${head}…${take(parts.toReversed(), width - 1 - widthOf(head))
    .reverse()
    .join("")}`;
}

/** Breaks at spaces only, so that a name is never split. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const last = lines.at(-1);
    if (last !== undefined && widthOf(last) + 1 + widthOf(word) <= width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

const CODES = { plain: "", bold: "1", dim: "2", blue: "34", green: "32", yellow: "33", red: "31", magenta: "1;35" };
export type Ink = keyof typeof CODES;

export interface Screen {
  columns: number;
  colour: boolean;
}

export function paint(screen: Screen, ink: Ink, text: string): string {
  return screen.colour && ink !== "plain" && text ? `\x1b[${CODES[ink]}m${text}\x1b[0m` : text;
}
