// The sketch and the flow table under many flows, through BPF_PROG_TEST_RUN: nothing is attached.

import { afterAll, beforeAll, expect, test } from "vitest";
import { addon } from "../addon.ts";
import { BpfObject } from "../object.ts";
import { PrefixTable } from "../prefix-table.ts";
import { ethernet, ipv4, ipv6, tcp } from "../testing/frames.fixture.ts";
import { FlowPrograms } from "./programs.ts";

const LINKS = [{ name: "lo", ifindex: 1, headerBytes: 14, mtuBytes: 1500 }];
const NO_CONTEXT = new Uint8Array();
let programs;

beforeAll(() => {
  programs = new FlowPrograms({ ports: 1, rootCgroupId: null });
  programs.setLinks(LINKS);
});
afterAll(() => programs?.object.close());

function restart() {
  const window = { startNs: process.hrtime.bigint(), intervalUs: 100e6, buckets: 1 };
  programs.arm(window, LINKS);
}
const receive = (packet) => addon().testRun(programs.port.ingress, ethernet(packet), NO_CONTEXT, 1);
function read() {
  const { series, flowBits } = programs.collect().ports[0];
  return { ...series, flowBits };
}

const PATTERNS = {
  "sequential ports": (ip, base, n) => ip(6, tcp(0, 0, { from: base + n })),
  "even ports": (ip, base, n) => ip(6, tcp(0, 0, { from: base + 2 * n })),
  "ports that rise at both ends": (ip, base, n) => ip(6, tcp(0, 0, { from: base + n, to: 5000 + n })),
  "sequential addresses": (ip, base, n) => ip(6, tcp(0, 0), { from: base + n }),
};

test.each(Object.keys(PATTERNS))("the flow estimate's mean error is under a tenth with %s", (pattern) => {
  const trials = 40;
  const errors = new Map([1, 2, 5, 10, 20, 50, 100, 150, 200].map((flows) => [flows, 0]));
  for (let trial = 0; trial < trials; trial++) {
    for (const flows of errors.keys()) {
      restart();
      for (let n = 1; n <= flows; n++) receive(PATTERNS[pattern](trial % 2 ? ipv4 : ipv6, 32_768 + trial * 701, n));
      const estimate = 128 * Math.log(128 / (128 - read().flowBits[0]));
      errors.set(flows, errors.get(flows) + Math.abs(estimate - flows) / flows / trials);
    }
  }
  expect(Math.max(...errors.values())).toBeLessThan(0.1);
});

test.each([
  [10_000, 0.99],
  [50_000, 0.85],
])("with %i flows, it finds at least %f of the retransmits and invents none", (flows, share) => {
  const round = (sequence) => {
    for (let n = 0; n < flows; n++) receive(ipv4(6, tcp(n + sequence, 2, { from: n % 5000 }), { from: n / 5000 }));
  };
  restart();
  round(0);
  expect(read().ingressRetransmitBytes[0]).toBe(0);
  restart();
  round(0);
  round(0);
  const { ingressBytes, ingressRetransmitBytes } = read();
  expect(ingressRetransmitBytes[0]).toBeGreaterThanOrEqual((share * ingressBytes[0]) / 2);
});

test("with twice the flows that the table holds, it invents no retransmit", () => {
  const frame = ethernet(ipv4(6, tcp(0, 2)));
  restart();
  for (let n = 0; n < 2 ** 18; n++) {
    // Each flow starts below all before it, so any two that were confused would show.
    frame.writeUInt32BE(0x0a00_0000 + (n >> 12), 26);
    frame.writeUInt16BE(n % 4096, 34);
    frame.writeUInt32BE(2 ** 30 - 4 * n, 38);
    addon().testRun(programs.port.ingress, frame, NO_CONTEXT, 1);
  }
  const { ingressBytes, ingressRetransmitBytes } = read();
  expect([ingressBytes[0], ingressRetransmitBytes[0]]).toEqual([2 ** 18 * frame.length, 0]);
});

test("a prefix table recovers from a write that failed half way", () => {
  const object = new BpfObject("flows", { programs: [], entries: { sites: 4 } });
  const table = new PrefixTable(object.map("sites"));
  const write = (...values) => table.write(values.map((value) => ({ prefix: `10.${value}.0.0/16`, value })));
  write(1);
  expect(() => write(2, 3, 4, 5, 6)).toThrow();
  write(1);
  const values = new Uint16Array(4);
  const { count } = addon().readBatch(object.map("sites"), new Uint8Array(4 * 24), values, new Uint8Array(24), 0);
  object.close();
  expect([...values.subarray(0, count)].sort()).toEqual([0, 1]);
});
