import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { afterAll, expect, test } from "vitest";
import { encodeSampleSet } from "../events/samples/codec.ts";
import { launch } from "../testing/rack.fixture.ts";
import { burstingSet } from "../testing/sample-set.fixture.ts";

const folder = mkdtempSync(join(tmpdir(), "rackscope-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

const window = { startUs: 1.8e15, intervalUs: 1000, buckets: 20 };
function file(name, host, rack = "r") {
  const path = join(folder, `${name}.rss`);
  writeFileSync(path, encodeSampleSet(burstingSet({ captureId: "c", host, rack, window, task: '=HYPERLINK("x")' })));
  return path;
}
const files = [file("a", "=1+1"), file("b", 'b,"b"')];

async function exported(name, ...args) {
  const out = join(folder, name);
  expect(await launch(["export", ...files, "--out", out, ...args]).ended).toMatchObject({ status: 0 });
  return out;
}

async function query(sql) {
  const connection = await (await DuckDBInstance.create()).connect();
  return (await connection.runAndReadAll(sql)).getRowsJson();
}

test("CSV and Parquet hold every bucket, with nothing for what was not measured", async () => {
  for (const [name, formula] of [
    ["series.csv", "'=1+1"],
    ["series.parquet", "=1+1"],
  ]) {
    const sql = `SELECT host, count(*), sum(ingressBytes), count(flows), max(contention), epoch_us(max(time))
      FROM '${await exported(name)}' GROUP BY host ORDER BY host`;
    const figures = ["20", "360000", "0", "2", "1800000000019000"];
    expect(await query(sql)).toEqual([
      [formula, ...figures],
      ['b,"b"', ...figures],
    ]);
  }
});

test.each([
  ["bursts", "sum(bytes), max(topTask)", ["720000", `'=HYPERLINK("x")`]],
  ["tasks", "max(hosts), max(task)", ["2", `'=HYPERLINK("x")`]],
  ["ports", "sum(egressBytes), max(status)", ["396", "sampled"]],
])("the table of %s", async (table, columns, row) => {
  expect(await query(`SELECT ${columns} FROM '${await exported(`${table}.csv`, "--table", table)}'`)).toEqual([row]);
});

test("the table of ports marks one whose link was down", async () => {
  const set = burstingSet({ captureId: "c", host: "dark", rack: "r", window });
  const path = join(folder, "dark.rss");
  writeFileSync(path, encodeSampleSet({ ...set, ports: [{ ...set.ports[0], linkDown: true }] }));
  for (const name of ["down.csv", "down.parquet"]) {
    const out = await exported(name, path, "--table", "ports");
    expect(await query(`SELECT host FROM '${out}' WHERE linkDown`)).toEqual([["dark"]]);
  }
});

test.each([
  [[...files, file("c", "c", "other"), "--format", "html"], 2, /several captures/],
  [[join(folder, "absent.rss"), "--format", "csv"], 1, /absent\.rss/],
  [files, 2, /--format/],
])("a failed export leaves the old file whole (%#)", async (args, status, message) => {
  const out = join(folder, "kept.txt");
  writeFileSync(out, "old");
  expect(await launch(["export", ...args, "--out", out]).ended).toMatchObject({
    status,
    stderr: expect.stringMatching(message),
  });
  expect(readFileSync(out, "utf8")).toBe("old");
  expect(readdirSync(folder).filter((name) => name.endsWith(".partial"))).toEqual([]);
});
