import type { RackscopeError } from "../base/errors.ts";
import { printable } from "../base/names.ts";

/** One document on one line. JSON leaves some characters raw that a terminal would act on, so those are escaped too. */
export function printJson(document: unknown): void {
  process.stdout.write(`${printable(JSON.stringify(document))}\n`);
}

/** A line for people, on standard error. */
export function note(text: string): void {
  process.stderr.write(`${process.stderr.isTTY ? "\r\x1b[K" : ""}${printable(text)}\n`);
}

let lastProgress = "";

/** Rewrites one line on a terminal, and prints each change anywhere else. Empty text clears the line. */
export function progress(text: string): void {
  if (process.stderr.isTTY) {
    process.stderr.write(`\r\x1b[K${printable(text).slice(0, (process.stderr.columns || 80) - 1)}`);
  } else if (text && text !== lastProgress) note(text);
  lastProgress = text;
}

export function noteSkipped(path: string, error: RackscopeError): void {
  note(`Skipped ${path}: ${error.message} ${error.remedy}`);
}
