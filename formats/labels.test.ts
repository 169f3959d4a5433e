import { expect, test } from "vitest";
import { host, reportOf } from "../testing/sets.fixture.ts";
import { portLabels } from "./labels.ts";
import { renderReport } from "./terminal.ts";

const shortOf = (hosts) =>
  portLabels(
    hosts.map((name) => ({ host: name, interface: "eth0" })),
    20,
  ).map(({ short }) => short);
const EC2 = Array.from({ length: 12 }, (_, i) => `ip-10-0-12-${21 + i}.ec2.internal`);

test("long names lose what they share, and short ones nothing", () => {
  expect(shortOf([...EC2, "gpu1"])).toEqual([...EC2.map((name) => name.replace(".ec2.internal", "…")), "gpu1"]);
  expect(shortOf(["gke-production-cluster-pool-7", "gke-production-cluster-pool-12"])).toEqual([
    "…-cluster-pool-7",
    "…-cluster-pool-12",
  ]);
});

test.each([
  [[...EC2, "a-quite-different-long-name.example.org"]],
  [["aaaaaaaaaaaaaaaaaaxaaaaaaaaaaaaaaaaaa", "aaaaaaaaaaaaaaaaaayaaaaaaaaaaaaaaaaaa"]],
  [["node-1.rack-7.chicago.example.org", "node-1.rack-7.chicago.example.org.uk"]],
])("no two hosts get one label (%#)", (names) => {
  const labels = shortOf(names);
  expect(new Set(labels).size).toBe(names.length);
  expect(Math.max(...labels.map(({ length }) => length))).toBeLessThanOrEqual(20);
});

test("a bond's members keep their host and their interface", () => {
  const ports = EC2.slice(0, 2).flatMap((name) =>
    ["eth0", "eth1"].map((member) => ({ host: name, interface: member })),
  );
  expect(portLabels(ports, 20)[3]).toEqual({ name: `${EC2[1]}/eth1`, short: "ip-10-0-12-22…/eth1" });
});

test("the terminal's heatmap tells the hosts apart", () => {
  const text = renderReport(reportOf(EC2.map((name) => host(name, { ingress: [5] }))), { columns: 120, colour: false });
  expect(new Set(text.match(/^ip\S+(?= +│)/gm)).size).toBe(12);
});
