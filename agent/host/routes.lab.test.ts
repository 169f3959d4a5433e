import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

const LINKS = ["eth0", "eth1", "pods"].flatMap((name, at) => [
  `link add ${name} type veth peer name far${at}`,
  `link set ${name} up`,
  `link set far${at} up`,
  `address add 10.${at}.0.2/24 dev ${name}`,
  `address add fd0${at}::2/64 dev ${name} nodad`,
]);
const READ = `
  import { defaultDevices } from "./dist/agent/host/routes.js";
  console.log(JSON.stringify(defaultDevices()));`;

/** In a throwaway network namespace. */
function defaultsAfter(commands) {
  const script = 'ip -batch - && "$0" --input-type=module -e "$1"';
  const input = [...LINKS, ...commands].join("\n");
  return JSON.parse(execFileSync("unshare", ["--net", "sh", "-c", script, process.execPath, READ], { input }));
}

test.each([
  ["follows a policy rule", ["route add default via 10.1.0.1 table 200", "rule add table 200"], ["eth1"]],
  [
    "passes over a suppressed one",
    ["route add default via 10.1.0.1 table 200", "rule add table 200 suppress_prefixlength 0"],
    ["eth0"],
  ],
  [
    "passes over a table that is chosen by source",
    ["route add default via 10.1.0.1 table 100", "rule add from 10.1.0.2 table 100"],
    ["eth0"],
  ],
  ["has every path", ["route replace default nexthop via 10.0.0.1 nexthop via 10.1.0.1"], ["eth0", "eth1"]],
  ["is IPv6's where IPv4 has none", ["route del default", "route add ::/0 via fd01::1"], ["eth1"]],
])("the default route %s", (_, commands, devices) => {
  expect(defaultsAfter(["route add default via 10.0.0.1", ...commands])).toEqual(devices);
});
