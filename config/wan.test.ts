import { expect, test } from "vitest";
import { decodeJson } from "../base/json.ts";
import { agentSettings } from "../coordinator/agents/settings.ts";
import { encodePeriod, LEDGER_LIMITS, LedgerPeriod } from "../events/wan/period.ts";
import { siteFinder } from "../events/wan/sites.ts";
import { parseConfig } from "./file.ts";

const read = (text) => parseConfig(text, "rackscope.yaml");
const SITES = "sites:\n  chicago: 10.1.0.0/16\n  new-york: 10.2.0.0/16\n";
const link = (rest) => `${SITES}links:\n  x: { from: chicago, ${rest} }`;

test("prefixes become canonical, and the longest one decides", () => {
  const { sites } = read(`
sites:
  a: 10.0.0.0/8, FD00:0001:0::/32 192.0.2.1
  b: [10.2.0.0 / 16, "::ffff:10.3.0.0/112", "::/0"]`);
  expect(sites).toEqual([
    { name: "a", prefixes: ["10.0.0.0/8", "fd00:1::/32", "192.0.2.1/32"] },
    { name: "b", prefixes: ["10.2.0.0/16", "10.3.0.0/16", "::/0"] },
  ]);
  const addresses = ["10.1.0.1", "10.2.0.1", "::ffff:10.2.0.1", "fd00:1::5%eth0", "fd00:2::5", "11.0.0.1", "x"];
  expect(addresses.map(siteFinder(sites))).toEqual(["a", "b", "b", "a", "b", undefined, undefined]);
});

test.each([
  ["sites: { a: 10.1.2.3/16 }", "Did you mean 10.1.0.0/16?"],
  ["sites: { a: 10.1.0.0/33 }", "is not an IP prefix"],
  ["sites: { a: 10.1.0.0/16, b: 10.1.0.0/16 }", "is also in a"],
  ["ledger: { period: 7s }", "divide 5m"],
  [
    link("to: newyork, snmp: { address: r, interface: 1, user: u }"),
    'line 5: links.x.to: There is no site "newyork". Did',
  ],
  [link("to: new-york, snmp: { address: r, interface: 1 }"), 'either "community"'],
  [link("to: new-york, snmp: { address: r, interface: 1, user: u, privKey: { env: K } }"), 'needs "authKey"'],
])("%s is refused", (text, words) => expect(() => read(text)).toThrow(words));

test("a secret in the file is refused, and not repeated", () => {
  const attempt = () => read(link("to: new-york, snmp: { address: r, interface: 1, community: hunter2 }"));
  expect(attempt).toThrow("{ env: NAME }");
  expect(attempt).not.toThrow("hunter2");
});

test("the ledger is turned on rack by rack, and only once there are sites", () => {
  const settings = (text, rack) => agentSettings({ config: read(text), paused: false, heartbeatMs: 1000 }, rack);
  const some = `${SITES}ledger: { racks: "r[1-2]" }`;
  expect(settings(some, "r2").ledger).toEqual({ periodUs: 10_000_000 });
  expect(settings(some, "r3")).toMatchObject({ ledger: null, sites: [{ name: "chicago" }, { name: "new-york" }] });
  expect(settings(SITES, "any").ledger).not.toBeNull();
  expect(settings("", "any").ledger).toBeNull();
});

test("a period that is too large folds its smallest rows, and keeps its total", () => {
  const row = (n) => ({
    user: `${n}`,
    program: "p".repeat(200),
    task: "t",
    remoteSite: "b",
    direction: "egress",
    bytes: n,
  });
  const rows = Array.from({ length: 5000 }, (_, index) => row(index + 1));
  const head = { version: 1, host: "h", rack: "r", site: "a", startUs: 0, endUs: 1, ports: [], candidates: [] };
  const data = encodePeriod({ ...head, rows });
  const kept = decodeJson(LedgerPeriod, data).rows;
  expect(data.length).toBeLessThanOrEqual(LEDGER_LIMITS.periodBytes);
  expect([kept[0].user, kept.at(-1).user]).toEqual(["5000", "other"]);
  expect(kept.reduce((total, { bytes }) => total + bytes, 0)).toBe((5000 * 5001) / 2);
});
