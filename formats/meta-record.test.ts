import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { metaRack } from "./meta-rack.ts";
import { readMetaRecord } from "./meta-record.ts";

const record = {
  rack_id: "7",
  server_hostname: "42",
  sampling_freq: 1000,
  exp_timestamp: "2022-01-11_04-32-12",
  tw_tasks: [5, 5, 9],
  ingressBytes: [1, 2, 3],
  inRxmitBytes: [0, 1, 0],
  connections: [4, 4, 4],
  egressBytes: [],
};
const text = JSON.stringify(record);
const changed = (fields) => Buffer.from(JSON.stringify({ ...record, ...fields }));

test.each([
  ["plain", Buffer.from(text)],
  ["gzipped", gzipSync(text)],
  ["indented, with a byte-order mark", Buffer.from(`\ufeff${JSON.stringify(record, null, 2)}\r\n`)],
  ["with Python's NaN", Buffer.from(text.replace("{", '{"mean": NaN,'))],
  ["in UTF-16", Buffer.from(`\ufeff${text}`, "utf16le")],
  ["with numbers and text swapped", changed({ rack_id: 7, sampling_freq: "1000", ingressBytes: ["1", "2", "3"] })],
])("a record is read %s", (_, bytes) => {
  expect(readMetaRecord(bytes)).toEqual({
    rack: "7",
    host: "42",
    startUs: Date.UTC(2022, 0, 11, 4, 32, 12) * 1000,
    placedTasks: ["5", "9"],
    series: {
      ingressBytes: Uint32Array.of(1, 2, 3),
      ingressRetransmitBytes: Uint32Array.of(0, 1, 0),
      flows: Uint32Array.of(4, 4, 4),
    },
  });
});

test.each([
  [gzipSync(text).subarray(0, 40), /truncated: its gzip/],
  [Buffer.from(text.slice(0, 60)), /truncated: its JSON/],
  [changed({ ingressBytes: [1, -2] }), /ingressBytes\[1\] is -2/],
  [changed({ ingressBytes: [2 ** 32] }), /not a count/],
  [changed({ rack_id: undefined }), /rack_id is missing/],
  [changed({ sampling_freq: 100 }), /sampling_freq must be 1000/],
  [Buffer.from("version https://git-lfs.github.com/spec/v1"), /Git LFS pointer/],
  [Buffer.from('{"name":"x"}'), /neither a sample set nor/],
  [gzipSync(Buffer.alloc(33_000_000, " "), { level: 1 }), /neither a sample set nor/],
])("a bad record is refused with its cause (%#)", (bytes, cause) => {
  expect(() => readMetaRecord(bytes)).toThrow(cause);
});

test("a rack takes its commonest length, and a record that is shorter is missing, not idle", () => {
  const lengths = { a: 3, b: 3, long: 5, short: 2, none: 0 };
  const records = Object.entries(lengths).map(([name, n]) =>
    readMetaRecord(changed({ server_hostname: name, ingressBytes: Array(n).fill(1) })),
  );
  const { sets, absent } = metaRack("7", records);
  expect(sets.map((set) => [set.host, set.ports[0].series.ingressBytes.length])).toEqual([
    ["a", 3],
    ["b", 3],
    ["long", 3],
  ]);
  expect(absent.map(({ reasonCode }) => reasonCode)).toEqual(["short-series", "no-series"]);
});

test("a record with no series does not date its rack's window", () => {
  const sampled = changed({ burst_result: { ingress: { 1641904400123456: [] } } });
  const records = [sampled, changed({ server_hostname: "43", ingressBytes: [] })].map(readMetaRecord);
  expect(metaRack("7", records).window.startUs).toBe(1641904400123456);
});
