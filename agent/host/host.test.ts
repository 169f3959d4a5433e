import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cgroupCheck, hookCheck, ownersCheck } from "../doctor/verdicts.ts";
import { devicesOver, resolvePorts } from "./interfaces.ts";
import { nicChange } from "./nic.ts";
import { listedDefaults } from "./routes.ts";

// /sys/class/net for a bridge over a VLAN over a bond, with a guest on the bridge and one leg down.
const net = mkdtempSync(join(tmpdir(), "rackscope-net-"));
afterAll(() => rmSync(net, { recursive: true }));
for (const [name, files] of Object.entries({
  eth0: { speed: "25000", device: "", upper_bond0: "" },
  eth1: { speed: "-1", device: "", upper_bond0: "" },
  bond0: { uevent: "DEVTYPE=bond", speed: "50000", lower_eth0: "", lower_eth1: "", upper_vlan7: "" },
  vlan7: { uevent: "DEVTYPE=vlan", lower_bond0: "", upper_br0: "" },
  br0: { uevent: "DEVTYPE=bridge", lower_vlan7: "", lower_tap0: "" },
  tap0: { upper_br0: "" },
  eth2: { speed: "10000", device: "" },
  eth3: { speed: "10000", device: "" },
  team0: { lower_eth2: "", lower_eth3: "" },
  macvlan0: { speed: "10000", lower_eth2: "" },
  vf0: { speed: "50000", device: "" },
  hyperv0: { speed: "50000", device: "", lower_vf0: "" },
})) {
  mkdirSync(join(net, name));
  for (const [file, text] of Object.entries({ ifindex: name, ...files })) writeFileSync(join(net, name, file), text);
}
for (const [member, master] of Object.entries({ eth2: "team0", eth3: "team0", vf0: "hyperv0" })) {
  symlinkSync(join(net, master), join(net, member, "master"));
}
const namesUnder = (device, known = []) => {
  const ports = known.map((name) => ({ interface: name, switch: "r", linkBitsPerSecond: 25e9 }));
  return resolvePorts({ rack: "r", interface: [device] }, ports, net).map((port) => port.interface);
};

test("whatever is stacked on a bond resolves to its members, each once, with its own speed and switch", () => {
  const switches = Object.entries({ bond0: "a", eth1: "b" });
  expect(resolvePorts({ rack: "r", interface: ["br0", "vlan7", "eth0"], switch: switches }, [], net)).toEqual([
    { interface: "eth0", switch: "a", linkBitsPerSecond: 25e9 },
    { interface: "eth1", switch: "b", linkBitsPerSecond: 25e9 },
  ]);
  expect([...devicesOver(["eth0"], net)]).toEqual(["eth0", "bond0", "vlan7", "br0"]);
  expect(() => resolvePorts({ rack: "r", interface: ["eth0"], switch: switches }, [], net)).toThrow(/names bond0/);
});

test("a port that has gone stays in the list beside the others, but not at start or when it was the last", () => {
  const known = ["eth0", "eth9"].map((name) => ({ interface: name, switch: "r", linkBitsPerSecond: 25e9 }));
  const both = { rack: "r", interface: ["eth9", "eth0"] };
  expect(resolvePorts(both, known, net)).toEqual(known);
  expect(() => resolvePorts(both, [], net)).toThrow(/no interface eth9/);
  expect(() => resolvePorts({ rack: "r", interface: ["eth9"] }, known, net)).toThrow(/no interface eth9/);
});

test("a team resolves to its members, and no other device without a type does", () => {
  expect(["team0", "macvlan0", "hyperv0"].map((name) => namesUnder(name))).toEqual([
    ["eth2", "eth3"],
    ["macvlan0"],
    ["hyperv0"],
  ]);
});

test("a bond's deleted member stays in the list until it is replaced, and a released one does not", () => {
  expect(namesUnder("bond0", ["eth0", "eth1", "eth9"])).toEqual(["eth0", "eth1", "eth9"]);
  expect(namesUnder("bond0", ["eth0", "eth9"])).toEqual(["eth0", "eth1"]);
  expect(namesUnder("bond0", ["eth0", "eth1", "eth2"])).toEqual(["eth0", "eth1"]);
});

test("the default route is the one with the lowest metric that leads anywhere", () => {
  const row = (device, address, metric, mask) => `${device} ${address} 00000000 0001 0 0 ${metric} ${mask} 0 0 0`;
  const zeros = "0".repeat(32);
  const ipv4 = [
    row("mgmt0", "00000000", 200, "00000000"),
    row("bond0", "00000000", 100, "00000000"),
    row("bond0", "0000010A", 0, "0000FFFF"),
    row("docker0", "000011AC", 0, "0000FFFF"),
  ];
  const ipv6 = [
    `fd000001${zeros.slice(8)} 40 ${zeros} 00 ${zeros} 00000100 1 0 00000001 bond0`,
    `${zeros} 00 ${zeros} 00 ${zeros} ffffffff 1 0 00200200 lo`,
  ];
  expect(listedDefaults(ipv4.join("\n"), ipv6.join("\n"))).toEqual(["bond0"]);
  expect(listedDefaults("", ipv6.join("\n"))).toEqual([]);
});

test("a NIC counter that was reset or is missing is unknown, not 0", () => {
  const state = (dropped, missed, crcErrors) => ({ counters: { dropped, missed, crcErrors }, up: true });
  expect(nicChange(state(5, 9, null), state(8, 1, 0))).toEqual({ nic: { dropped: 3, missed: null, crcErrors: null } });
});

test("doctor warns of traffic and tasks that the hooks cannot see", () => {
  expect([1e6, 0.5e6].map((seen) => hookCheck("eth0", "ingress", seen, 1e6).status)).toEqual(["ok", "warn"]);
  const job = "4:memory:/slurm/uid_1000/job_31/step_0\n0::/system.slice/slurmd.service";
  const pod = "4:memory:/kubepods/pod1\n0::/kubepods/pod1";
  expect([job, pod].map((process) => cgroupCheck("/cg", [process]).status)).toEqual(["warn", "ok"]);
});

test("doctor warns where much of the traffic has no owner", () => {
  const verdicts = (portBytes, taskBytes) =>
    ownersCheck({
      ports: [{ series: { ingressBytes: Uint32Array.of(portBytes) } }],
      tasks: [{ ingress: Uint32Array.of(taskBytes), egressBytes: 0 }],
    }).map(({ status }) => status);
  expect([verdicts(1e6, 1e6), verdicts(1e6, 1e5), verdicts(100, 0)]).toEqual([["ok"], ["warn"], []]);
});
