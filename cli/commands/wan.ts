import { extname } from "node:path";
import type { Command } from "commander";
import { UsageError } from "../../base/errors.ts";
import { nearest, printable } from "../../base/names.ts";
import { formatBitsPerSecond } from "../../base/units.ts";
import { percent } from "../../base/wording.ts";
import { type LinkStatus, MAX_WAN_ROWS, WAN_KEYS, type WanKey, type WanUsage } from "../../events/wan/usage.ts";
import { usageCsv, usageDocuments, usageParquet } from "../../formats/wan-rows.ts";
import { renderUsage, usageNotes } from "../../formats/wan-terminal.ts";
import { printList, toSecond } from "../list-output.ts";
import { type CommonOptions, flag, optionsOf, parseCount, parseName, parsePastUs } from "../options.ts";
import { note } from "../output.ts";
import { currentScreen } from "../report-output.ts";
import { withClient } from "../with-client.ts";
import { writeOut } from "../write-file.ts";

const FORMATS = ["table", "json", "csv", "parquet"] as const;
type Format = (typeof FORMATS)[number];
const TABLE_ROWS = 20;

interface Options extends Partial<Record<WanKey | "link" | "site" | "from" | "to" | "out", string>> {
  by?: WanKey[];
  since?: number;
  until?: number;
  limit?: number;
  format?: Format;
}

export function register(program: Command): void {
  const wan = program
    .command("wan")
    .description("say who is moving bytes between sites")
    .option("--by <keys>", "any of user, program, task, host, peer and mount (default: user,program)", addKeys)
    .option("--since <time>", "a time, or how long ago (default: 15m)", flag("--since", parsePastUs))
    .option("--until <time>", "likewise (default: now)", flag("--until", parsePastUs))
    .option("--link <name>", "reconcile with this link's router", flag("--link", parseName))
    .option("--site <site>", "only as this site's hosts measured it", flag("--site", parseName));
  for (const key of WAN_KEYS) {
    wan.option(`--${key} <name>`, `only this ${key}'s; * matches any text`, flag(`--${key}`, parseName));
  }
  wan
    .option("--from <site>", "only what left this site", flag("--from", parseName))
    .option("--to <site>", "only what went to this site", flag("--to", parseName))
    .option("--limit <count>", "at most this many transfers (default: 20 in a table)", flag("--limit", parseLimit))
    .option(
      "--format <format>",
      "table, json, csv or parquet (default: by --out's ending, or table)",
      flag("--format", (text) => choose(text, FORMATS)),
    )
    .option("--out <file>", "write to this file")
    .action((_, command: Command) => showUsage(optionsOf<Options>(command)));
  wan
    .command("links")
    .description("list the links, and how full each is now")
    .action((_, command: Command) => showLinks(optionsOf(command)));
}

function choose<T extends string>(text: string, choices: readonly T[]): T {
  const choice = choices.find((candidate) => candidate === text.trim().toLowerCase());
  if (choice) return choice;
  const guess = nearest(text, choices);
  throw new UsageError(`"${text}" is not a choice.`, guess ? `Did you mean ${guess}?` : `Give ${choices.join(", ")}.`);
}

function addKeys(text: string, earlier: WanKey[] = []): WanKey[] {
  const parseKey = flag("--by", (key) => choose(key, WAN_KEYS));
  return [...new Set([...earlier, ...(text.match(/[^\s,]+/g) ?? [text]).map(parseKey)])];
}

function parseLimit(text: string): number {
  const limit = parseCount(text);
  if (limit < 1 || limit > MAX_WAN_ROWS) throw new UsageError(`${limit} is out of range.`, "Give 1 to 100000.");
  return limit;
}

function formatOf({ format, json, out }: Options & CommonOptions): Format {
  if (json && format && format !== "json") throw new UsageError(`--json and --format ${format} differ.`, "Give one.");
  const byEnding = FORMATS.find((name) => `.${name}` === extname(out ?? "").toLowerCase());
  const chosen = format ?? (json ? "json" : (byEnding ?? "table"));
  if (chosen === "parquet" && !out && process.stdout.isTTY)
    throw new UsageError("Parquet is binary.", "Give --out FILE.");
  return chosen;
}

async function showUsage(options: Options & CommonOptions): Promise<void> {
  const { by, link, site, user, program, task, host, peer, mount, out } = options;
  const format = formatOf(options);
  const range = { sinceUs: options.since, untilUs: options.until };
  const filters = { user, program, task, host, peer, mount, fromSite: options.from, toSite: options.to };
  const limit = options.limit ?? (format === "table" ? undefined : MAX_WAN_ROWS);
  const query = { by, link, site, ...range, ...filters, limit };
  const usage = await withClient(options, (client) => client.wan("usage", query));
  const content = await render(usage, format, options);
  if (out === undefined) process.stdout.write(content);
  else await writeOut(out, content);
  if (format !== "table") usageNotes(usage).forEach(note);
}

async function render(usage: WanUsage, format: Format, { out, limit }: Options): Promise<string | Buffer> {
  if (format === "csv") {
    // Any user can name a program with escape codes.
    const onScreen = out === undefined && process.stdout.isTTY;
    return onScreen ? usageCsv(usage).split("\r\n").map(printable).join("\n") : usageCsv(usage);
  }
  if (format === "parquet") return usageParquet(usage);
  if (format === "table") {
    return `${renderUsage(usage, out === undefined ? currentScreen() : { ...currentScreen(), colour: false }, limit ?? TABLE_ROWS)}\n`;
  }
  return usageDocuments(usage)
    .map((document) => `${printable(JSON.stringify(document))}\n`)
    .join("");
}

async function showLinks(options: CommonOptions): Promise<void> {
  const links = await withClient(options, (client) => client.wan("links", {}));
  const share = (utilisation: number | null): string | null => (utilisation === null ? null : percent(utilisation));
  printList(links, options, {
    columns: ["LINK", "FROM", "TO", "SPEED", "OUT", "IN", "LAST READING", "STATE"],
    cells: (link: LinkStatus) => [
      link.name,
      link.from,
      link.to.join(","),
      link.bitsPerSecond && formatBitsPerSecond(link.bitsPerSecond),
      share(link.outUtilisation),
      share(link.inUtilisation),
      toSecond(link.lastReading),
      link.pollError ? `unknown: ${link.pollError}` : (link.state ?? (link.saturated ? "saturated" : "ok")),
    ],
    empty: 'No links are configured. Add them under "links" in rackscope.yaml.',
  });
  for (const { name, warning } of links) if (warning) note(`${name}: ${warning}`);
}
