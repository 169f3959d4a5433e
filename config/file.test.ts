import { expect, test } from "vitest";
import { parseConfig, readConfig } from "./file.ts";

const CLEAN = `racks:
  "007":
    hosts: node[01-03]
sweeps:
  - name: hourly
    every: 1h
    racks: ["row-*"]
    sample: 10%
    interval: 100us
    buckets: 2000
retention:
  samplesSize: 20GB
`;
const parse = (text) => parseConfig(text, "rackscope.yaml");

test("reads a clean file", () => {
  const config = parse(CLEAN);
  expect([...config.racks]).toEqual([["007", { hosts: ["node01", "node02", "node03"] }]]);
  expect(config.sweeps).toMatchObject([
    { everyUs: 3600e6, plan: { racks: ["row-*"], sample: { share: 0.1 }, grid: { intervalUs: 100, buckets: 2000 } } },
  ]);
  expect(config.retention.samplesSize).toBe(20e9);
});

test.each([
  ["a BOM and CRLF", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
  ["tabs", CLEAN.replaceAll("    ", "\t\t").replace(/^ {2}/gm, "\t")],
  ["tabs among spaces", CLEAN.replaceAll("    ", "\t")],
  ["curly quotes", CLEAN.replace('"row-*"', "“row-*”")],
  ["a bare number as a name", CLEAN.replace('"007"', "007")],
  ["other spellings", CLEAN.replace("100us", "100 µs").replace("2000", "2,000").replace("1h", "60 min")],
  ["keys in another case", CLEAN.replace("samplesSize", "samples_size").replace("every", "Every")],
  ["one item with no brackets", CLEAN.replace('["row-*"]', "row-*")],
  ["empty keys", `${CLEAN}replicas:\nthresholds: ~\n`],
])("%s read the same", (_, text) => expect(parse(text)).toEqual(parse(CLEAN)));

test("the shipped example is valid", () => expect(readConfig("deploy/rackscope.yaml").sweeps).toHaveLength(2));

test("an empty file gives the defaults", () => expect(parse("# nothing yet\n")).toEqual(readConfig(undefined)));

test.each([
  ["    interval", "    intervall", /line 9: .*Unknown key "intervall"\. Did you mean "interval"\?/],
  ["retention", "retension", /line 11: .*Did you mean "retention"\?/],
  ["100us", "1s", /line 9: .*100us to 10ms/],
  ["every: 1h", "every: 60", /line 6: .*"60" is not a duration/],
  ["every: 1h", "cron: 61 * * * *", /line 6: .*not a schedule/],
  ["    every: 1h\n", "", /line 5: .*"every" or "cron"/],
  ["[01-03]", "[03-01]", /line 3: .*bad range/],
  ['["row-*"]', "*-a", /line 7: .*no anchor/],
  ["    buckets: 2000", "    interval: 1ms", /line 10: .*unique/],
  ["    buckets: 2000", "    <<: defaults", /line 10: .*merges/],
  ["retention", "---\nretention", /line 11: A second document/],
])("%j as %j names its line and the way out", (from, to, message) => {
  expect(() => parse(CLEAN.replace(from, to))).toThrow(message);
});

test("a missing file is named", () => expect(() => readConfig("/no/such.yaml")).toThrow(/Cannot read \/no\/such.yaml/));

test("a file with no end is refused", () => expect(() => readConfig("/dev/zero")).toThrow(/over 4 MiB/));

test("a fleet is refused at the rack that takes it past 200,000 hosts, however many more follow", () => {
  const fleet = (racks) =>
    `racks:\n${Array.from({ length: racks }, (_, n) => `  r${n}: { hosts: "r${n}-[1-500]" }\n`).join("")}`;
  expect(parseConfig(fleet(400), "f").racks.size).toBe(400);
  expect(() => parseConfig(fleet(20_000), "f")).toThrow(
    "line 402: racks.r400.hosts: With this rack the fleet has over 200000",
  );
  expect(() => parseConfig(`${fleet(2)}  r0: {}`, "f")).toThrow("line 4: Map keys must be unique");
});
