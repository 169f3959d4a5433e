import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, onTestFinished, test } from "vitest";
import { csvLines } from "./csv.ts";
import { toParquet } from "./parquet.ts";

async function readBack(bytes, reader) {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-rows-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "file"), bytes);
  const connection = await (await DuckDBInstance.create()).connect();
  return (await connection.runAndReadAll(`FROM ${reader.replace("FILE", `'${folder}/file'`)}`)).getRowObjectsJS();
}

test("another CSV reader gets the same text back", async () => {
  const texts = ["a,b", 'say "hi"', "two\nlines", "é;ü", "plain"];
  const csv = [
    ...csvLines(
      ["text", "n"],
      texts.map((text) => [text, null]),
    ),
  ].join("");
  expect(await readBack(csv, "read_csv(FILE, header = true)")).toEqual(texts.map((text) => ({ text, n: null })));
});

test("text that a spreadsheet would run is marked as text, and a negative number is not", () => {
  const [, line] = csvLines([], [["=1+1", "+x", "-x", "@x", " =x", "a;=b", -5]]);
  expect(line).toBe(`'=1+1,'+x,'-x,'@x,' =x,"a;=b",-5\r\n`);
});

test("CSV holds nothing that a terminal would act on", () => {
  const [, line] = csvLines([], [["a\x1b[2J\r\x9b\u202e"]]);
  expect(line).toBe("a\\u001b[2J\\u000d\\u009b\\u202e\r\n");
});

test("Parquet keeps types and nulls", async () => {
  const columns = ["text", "integer", "float", "boolean", "timeUs"].map((type) => ({ name: `"${type}`, type }));
  const bytes = await toParquet(columns, [["=é", 2 ** 52, 0.5, true, 1e15], []]);
  const rows = await readBack(bytes, "read_parquet(FILE)");
  expect(rows.map(Object.values)).toEqual([["=é", 2n ** 52n, 0.5, true, new Date(1e12)], Array(5).fill(null)]);
});
