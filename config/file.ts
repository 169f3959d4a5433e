import { closeSync, openSync, readSync } from "node:fs";
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import { messageOf, RackscopeError } from "../base/errors.ts";
import { Config, MAX_COMPLAINTS } from "./config.ts";
import { plainKey } from "./fields.ts";

const MAX_BYTES = 4 * 1024 * 1024;

/** The defaults, where there is no path. Each complaint names its line. */
export function readConfig(path: string | undefined): Config {
  return path === undefined ? Config.parse({}) : parseConfig(readText(path), path);
}

export function parseConfig(typed: string, path: string): Config {
  const text = tidy(typed);
  if (!/^ *\t/m.test(text)) return parseYaml(text, path);
  // YAML forbids tabs, whose width is the editor's. The keys are strict, so a wrong guess does not parse.
  const readings = [2, 4, 8].map((width) => {
    try {
      return parseYaml(
        text.replace(/^[ \t]+/gm, (indent) => indent.replaceAll("\t", " ".repeat(width))),
        path,
      );
    } catch (error) {
      return new RackscopeError("bad-config", messageOf(error), "Mend the file, and indent with spaces, not tabs.");
    }
  });
  const config = readings.find((result): result is Config => !(result instanceof Error));
  if (!config) throw readings[0];
  return config;
}

function parseYaml(text: string, path: string): Config {
  const lineCounter = new LineCounter();
  const refuse = (complaints: { offset: number; message: string }[], remedy: string): RackscopeError => {
    const lines = complaints
      .sort((a, b) => a.offset - b.offset)
      .slice(0, MAX_COMPLAINTS)
      .map(({ offset, message }) => `${path}, line ${lineCounter.linePos(offset).line}: ${message}`);
    return new RackscopeError("bad-config", lines.join("\n"), remedy);
  };
  const document = parseDocument(text, {
    schema: "failsafe",
    merge: true,
    // The library's own check compares each key with every other.
    uniqueKeys: false,
    lineCounter,
    prettyErrors: false,
    logLevel: "error",
  });
  const [syntax] = document.errors;
  const quote = 'Mend the YAML there. Put quotes round a value with * or brackets in it, such as "node[1-4]".';
  if (syntax?.code === "MULTIPLE_DOCS")
    throw refuse([{ offset: syntax.pos[0], message: "A second document starts here." }], "Remove that `---`.");
  if (syntax) throw refuse([{ offset: syntax.pos[0], message: `${syntax.message}.` }], quote);
  const repeat = repeatedKeyOffset(document);
  if (repeat !== undefined)
    throw refuse([{ offset: repeat, message: "Map keys must be unique." }], "Keep one of the two.");
  dropEmptyValues(document);
  visit(document, {
    Alias(_, alias) {
      if (alias.resolve(document)) return;
      throw refuse([{ offset: alias.range?.[0] ?? 0, message: `There is no anchor for *${alias.source}.` }], quote);
    },
  });
  let plain: unknown;
  try {
    plain = document.toJS({ maxAliasCount: 10_000 });
  } catch (error) {
    const message = `The anchors and merges from here on cannot be expanded (${messageOf(error)}).`;
    const offset = Math.max(text.search(/^[^#\n]*(<<\s*:|[\s[,]\*\w)/m), 0);
    throw refuse([{ offset, message }], "Give `<<` the *anchor of a map, which must not hold that `<<` itself.");
  }
  const result = Config.safeParse(plain || {});
  if (result.success) return result.data;
  const complaints = result.error.issues.slice(0, 100 * MAX_COMPLAINTS).map(({ path: keys, message }) => ({
    offset: offsetOf(document, keys),
    message: keys.length > 0 ? `${keys.filter((key) => typeof key === "string").join(".")}: ${message}` : message,
  }));
  throw refuse(complaints, "Mend the file; docs/configuration.md lists every key.");
}

function readText(path: string): string {
  try {
    const bytes = readBounded(path);
    const mark = bytes.toString("hex", 0, 2);
    const encoding = mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8";
    try {
      return new TextDecoder(encoding, { fatal: true }).decode(bytes);
    } catch {
      return new TextDecoder("windows-1252").decode(bytes);
    }
  } catch (error) {
    throw new RackscopeError("bad-config", `Cannot read ${path} (${messageOf(error)}).`, "Check --config.");
  }
}

/** A pipe or a device has no size to check first. */
function readBounded(path: string): Buffer {
  const buffer = Buffer.allocUnsafe(MAX_BYTES + 1);
  const file = openSync(path, "r");
  try {
    for (let length = 0; length <= MAX_BYTES; ) {
      const count = readSync(file, buffer, length, buffer.length - length, null);
      if (count === 0) return buffer.subarray(0, length);
      length += count;
    }
    throw new Error("it is over 4 MiB");
  } finally {
    closeSync(file);
  }
}

/** Undoes what editors and word processors do to a file, keeping its line numbers. */
function tidy(text: string): string {
  return text
    .replace(/^\ufeff/, "")
    .replace(/\r\n?/g, "\n")
    .replace(/[\u00a0\u202f]/g, " ")
    .replace(/(?<=^|[\s[{,])[“”]([^“”\n]*)[“”](?=$|[\s\]},:])/gm, '"$1"')
    .replace(/(?<=^|[\s[{,])[‘’]([^‘’\n]*)[‘’](?=$|[\s\]},:])/gm, "'$1'");
}

function repeatedKeyOffset(document: Document): number | undefined {
  let offset: number | undefined;
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) offset ??= key.range?.[0];
        seen.add(key.value);
      }
    },
  });
  return offset;
}

/** `key:` with nothing after it reads as if the key were not there. */
function dropEmptyValues(document: Document): void {
  visit(document, {
    Pair(_, { value }) {
      const empty = isScalar(value) && value.type === "PLAIN" && /^(|~|null)$/i.test(String(value.value ?? ""));
      return empty || value === null ? visit.REMOVE : undefined;
    },
  });
}

/** Where the deepest key of `path` that the file has stands. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    const sameKey = (key: unknown, normal: (key: string) => string): boolean =>
      isScalar(key) && normal(String(key.value)) === normal(String(step));
    const pairs = isMap(node) ? node.items : [];
    const pair = pairs.find(({ key }) => sameKey(key, String)) ?? pairs.find(({ key }) => sameKey(key, plainKey));
    // A list of one may have been written without its brackets.
    if (typeof step === "number" && !isSeq(node)) continue;
    const marker = isSeq(node) ? node.items[Number(step)] : pair?.key;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
    node = pair ? pair.value : marker;
  }
  return offset;
}
