import { execFileSync } from "node:child_process";
import { BlockList } from "node:net";
import { expect, test } from "vitest";

const LINKS = ["eth0", "eth1", "pods"].flatMap((name, at) => [
  `link add ${name} type veth peer name far${at}`,
  `link set ${name} up`,
  `link set far${at} up`,
  `address add 10.${at}.0.2/24 dev ${name}`,
  `address add fd0${at}::2/64 dev ${name} nodad`,
]);
const READ = `
  import { defaultDevices, peerRules, readRoutes } from "./dist/agent/host/routes.js";
  const routes = readRoutes();
  const rules = Object.fromEntries(["eth0", "eth1"].map((name) => [name, peerRules(routes, new Set([name]), [])]));
  console.log(JSON.stringify({ defaults: defaultDevices(routes), rules }));`;

/** Sets up a throwaway network namespace. For each peer: the ports it is charged on, and the kernel's own choice. */
function routed(commands, peers) {
  const lookups = peers.map((peer) => `ip -json route get ${peer} || echo '[{}]'`).join("; ");
  const script = `ip -batch - && "$0" --input-type=module -e "$1" && { ${lookups}; }`;
  const input = [...LINKS, ...commands].join("\n");
  const output = execFileSync("unshare", ["--net", "sh", "-c", script, process.execPath, READ], {
    input,
    stdio: "pipe",
  });
  const [{ defaults, rules }, ...answers] = output.toString().trim().split("\n").map(JSON.parse);
  const charged = peers.map((peer) => Object.keys(rules).filter((name) => matches(rules[name], peer)));
  return { defaults, charged, kernel: answers.map(([{ dev }]) => (dev?.startsWith("eth") ? [dev] : [])) };
}

function matches(rules, peer) {
  const family = peer.includes(":") ? "ipv6" : "ipv4";
  const covering = rules.flatMap((rule) => {
    const [address, length] = rule.prefix.split("/");
    if (address.includes(":") !== peer.includes(":")) return [];
    const list = new BlockList();
    list.addSubnet(address, Number(length), family);
    return list.check(peer, family) ? [{ ...rule, length: Number(length) }] : [];
  });
  return covering.sort((a, b) => a.length - b.length).at(-1)?.matches ?? false;
}

test("peers follow policy rules and other tables as the kernel does", () => {
  const { defaults, charged, kernel } = routed(
    [
      "route add default via 10.0.0.1",
      "route add 10.7.7.0/24 via 10.0.0.1",
      "route add blackhole 10.9.0.0/16",
      "route add default via 10.1.0.1 table 100",
      "route add throw 10.7.8.0/24 table 100",
      "rule add to 10.7.0.0/16 table 100",
      "route add 10.6.0.0/16 via 10.1.0.1 table 200",
      "route add default via 10.1.0.1 table 200",
      "rule add table 200 suppress_prefixlength 0",
      "route add 10.5.0.0/16 via 10.1.0.1 table 300",
      "route add ::/0 via fd00::1",
      "route add fd55::/16 via fd01::1 table 300",
    ],
    [
      "192.0.2.1",
      "10.7.0.1",
      "10.7.7.1",
      "10.7.8.1",
      "10.6.0.1",
      "10.5.0.1",
      "10.9.0.1",
      "10.2.0.9",
      "fd55::1",
      "fd01::9",
    ],
  );
  expect(defaults).toEqual(["eth0"]);
  expect(charged).toEqual(kernel);
  expect(charged.slice(0, 3)).toEqual([["eth0"], ["eth1"], ["eth1"]]);
});

test("a multipath default route names every port, and its peers are charged on each", () => {
  const { defaults, charged } = routed(["route add default nexthop via 10.0.0.1 nexthop via 10.1.0.1"], ["192.0.2.1"]);
  expect([defaults, ...charged]).toEqual(Array(2).fill(["eth0", "eth1"]));
});

test("a table that is chosen by source adds its port for far peers, but not for local containers", () => {
  const commands = [
    "route add default via 10.0.0.1",
    "route add default via 10.1.0.1 table 100",
    "rule add from 10.1.0.2 table 100",
  ];
  const peers = ["192.0.2.1", "10.2.0.9"];
  expect(routed(commands, peers)).toMatchObject({ defaults: ["eth0"], charged: [["eth0", "eth1"], []] });
});
