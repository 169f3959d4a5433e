import { expect, test } from "vitest";
import { analysisSettings } from "./analysis.ts";
import { parseConfig } from "./file.ts";

const read = (text) => parseConfig(`switches:\n${text}`, "rackscope.yaml");
const SNMP = "snmp: { community: { env: C } }";

test("a switch's address is its name unless it is given, and one with no buffer of its own has the default's", () => {
  const config = read(`
  default: { alpha: 1, buffer: 1MB }
  tor-1: { snmp: &snmp { community: { env: C } }, ports: { gpu1: Ethernet1/1, gpu2/eth1: 007 }, Refresh: 3 s }
  tor 2: { snmp: { <<: *snmp, address: "10.0.0.2:1161" }, poll: 1m }`);
  expect(config.switches.get("tor-1").polling).toMatchObject({
    device: { address: { host: "tor-1", port: 161 }, community: { from: "env", name: "C" } },
    ports: new Map([
      ["gpu1", "Ethernet1/1"],
      ["gpu2/eth1", "007"],
    ]),
    pollUs: 10e6,
    refreshUs: 3e6,
  });
  expect(config.switches.get("tor 2").polling).toMatchObject({ device: { address: { port: 1161 } }, pollUs: 60e6 });
  expect(analysisSettings(config).switches).toEqual([{ switch: null, alpha: 1, bufferBytes: 1e6 }]);
});

test("a large fleet is polled less often by default", () => {
  const { switches } = read(Array.from({ length: 400 }, (_, index) => `  tor-${index}: { ${SNMP} }`).join("\n"));
  expect(switches.get("tor-0").polling.pollUs).toBe(20e6);
});

test.each([
  [`default: { ${SNMP} }`, /line 2: switches.default.snmp: Name each switch/],
  [`tor a: { ${SNMP} }`, /not a host name. Give "address"/],
  ["a: { snmp: { community: hunter2 } }", /^(?!.*hunter2).*Say where the secret is/s],
  ["a: { snmp: { address: b } }", /either "community" \(v2c\) or "user"/],
  ["a: { alpha: 1 }", /"alpha" and "buffer" together/],
  ["a: { alpha: 1, buffer: 1MB, ports: { h: p } }", /"ports" needs "snmp"/],
  [`a: { ${SNMP}, ports: { h1: p, h2: p } }`, /ports.h2: p is also h1's/],
  [`a: { ${SNMP}, poll: 100ms }`, /poll: Give 1s to 5m/],
])("%s is refused", (text, complaint) => {
  expect(() => read(`  ${text}`)).toThrow(complaint);
});
