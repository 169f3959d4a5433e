import { openLab } from "../lab/lab.ts";
import { addNamespace } from "../lab/namespace.ts";
import { nodeProgram } from "../lab/system.ts";
import { median, type Row } from "./benchmark.ts";
import type { FloodRound } from "./kernel/flooder.ts";
import { FLOOD_MAC, FLOW_COUNTS, flowsLabel } from "./kernel/yardstick.ts";

export const title = "CPU added per packet in a flood, against tcpdump -s 100";

function rowsOf(flows: number, all: FloodRound[]): Row[] {
  const rounds = all.filter((round) => round.flows === flows);
  const addedNs = (tool: keyof FloodRound): number => median(rounds.map((round) => round[tool] - round.bare));
  const [sampledNs, tcpdumpNs] = [addedNs("sampled"), addedNs("tcpdump")];
  const share = (ns: number): string => `${(ns / tcpdumpNs).toFixed(2)} of tcpdump (${ns.toFixed(0)} ns)`;
  const label = flowsLabel(flows);
  return [
    { what: `${label}: the bare flood`, measured: `${median(rounds.map((round) => round.bare)).toFixed(0)} ns` },
    { what: `${label}: added by tcpdump`, measured: `${tcpdumpNs.toFixed(0)} ns` },
    { what: `${label}: added by empty programs on the same hooks`, measured: share(addedNs("hooks")) },
    { what: `${label}: added by the sampler, with sites, no attribution`, measured: share(addedNs("portOnly")) },
    { what: `${label}: added by the sampler, with tasks, peers and the ledger`, measured: share(sampledNs) },
    {
      what: `${label}: the same, above the empty programs`,
      measured: share(sampledNs - addedNs("hooks")),
      target: "at most 0.2",
      met: sampledNs - addedNs("hooks") <= tcpdumpNs / 5,
    },
  ];
}

export async function run(): Promise<Row[]> {
  const lab = openLab();
  try {
    const host = addNamespace(lab, "host");
    host.sysctl({ "ipv6/conf/default/disable_ipv6": 1 });
    host.ip(
      `link add sink address ${FLOOD_MAC} type veth peer name source`,
      ...["addr add 10.2.0.1/24 dev sink", "link set sink up", "link set source up"],
    );
    const output = await host.spawn([...nodeProgram("bench/kernel/flooder"), host.cgroupRoot]).output();
    const rounds = output
      .trim()
      .split("\n")
      .map((line): FloodRound => JSON.parse(line));
    return FLOW_COUNTS.flatMap((flows) => rowsOf(flows, rounds));
  } finally {
    await lab.close();
  }
}
