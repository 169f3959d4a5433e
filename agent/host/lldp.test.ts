import { expect, test } from "vitest";
import { neighboursIn, rackOf } from "./lldp.ts";

const heard = (name, chassis, role = "Bridge", id = { type: "ifname", value: "Ethernet7" }) => ({
  name,
  chassis: [{ name: [{ value: chassis }], capability: [{ type: role, enabled: true }] }],
  port: [{ id: [id], descr: [{ value: "swp7" }] }],
});
const neighbours = (...all) => neighboursIn(JSON.stringify({ lldp: [{ interface: all }] }));
const PAIR = neighbours(heard("eth1", "tor-r9-b"), heard("eth0", "tor-r9-a"), heard("mgmt", "oob-1"));

test("a station is no switch, and a port is named as its switch's console would", () => {
  const byMac = heard("eth1", "tor", "Router", { type: "mac", value: "02:00:00:00:00:01" });
  expect(neighbours(heard("eth0", "vm", "Station"), heard("eth0", "tor"), byMac)).toEqual([
    { interface: "eth0", switch: "tor", switchPort: "Ethernet7" },
    { interface: "eth1", switch: "tor", switchPort: "swp7" },
  ]);
  expect(neighboursIn('{"lldp":[{}]}')).toEqual([]);
});

test("the rack comes from the sampled ports alone", () => {
  expect(rackOf(["eth0"], PAIR)).toBe("tor-r9-a");
  expect(rackOf(["eth1", "eth0"], PAIR)).toBe("tor-r9-a+tor-r9-b");
  expect(rackOf(["eth1", "eth0"], PAIR, /^tor-(r\d+)/)).toBe("r9");
});

test("it never guesses", () => {
  expect(() => rackOf(["eth2"], PAIR)).toThrow("heard no switch on eth2");
  expect(() => rackOf(["mgmt"], PAIR, /^tor-(r\d+)/)).toThrow("oob-1");
  expect(() => rackOf(["eth0"], neighbours(heard("eth0", "a"), heard("eth0", "b")))).toThrow("several switches");
});
