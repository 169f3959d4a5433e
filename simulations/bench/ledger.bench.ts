import { attachCgroup, CGROUP_SOCKET_CREATE } from "../../bpf/attach.ts";
import { FlowPrograms } from "../../bpf/flows/programs.ts";
import { openLab } from "../lab/lab.ts";
import { addNamespace } from "../lab/namespace.ts";
import { median, type Row } from "./benchmark.ts";
import { costRows, type Load } from "./kernel/cost.ts";
import { FLOW_COUNTS, flowsLabel } from "./kernel/yardstick.ts";

export const title = "The ledger's always-on cost per packet: the tc and the socket program together";

const CREATION_ROUNDS = 5;
const TIME_SOCKETS = `import _socket, timeit
print(min(timeit.repeat(lambda: _socket.socket().close(), number=5000, repeat=5)) / 5000 * 1e9)`;

const LOADS = ([4, 6] as const).flatMap((version): Load[] => [
  ...FLOW_COUNTS.flatMap((flows) => {
    const traffic = `IPv${version} TCP, ${flowsLabel(flows)}`;
    return [
      { what: `From another site, ${traffic}`, version, flows, window: false, limit: 3 },
      { what: `Within the site, ${traffic}`, version, flows, window: false, ownSite: true, limit: 1 },
    ];
  }),
]);

/** What noting a socket's creator adds to socket() and close(), in a cgroup that is the benchmark's own. */
async function creationRow(): Promise<Row> {
  const { object } = new FlowPrograms({ ports: 1, rootCgroupId: 0n });
  const lab = openLab();
  try {
    const host = addNamespace(lab, "host");
    const timeNs = async (): Promise<number> => Number(await host.spawn(["python3", "-c", TIME_SOCKETS]).output());
    const rounds: [number, number][] = [];
    for (let round = 0; round < CREATION_ROUNDS; round++) {
      const bareNs = await timeNs();
      const detach = attachCgroup(host.cgroupRoot, object.program("rackscope_open"), CGROUP_SOCKET_CREATE);
      rounds.push([bareNs, await timeNs().finally(detach)]);
    }
    const [bareNs, addedNs] = [median(rounds.map(([bare]) => bare)), median(rounds.map(([bare, on]) => on - bare))];
    return {
      what: "Opening and closing a socket",
      measured: `${addedNs.toFixed(0)} ns more than ${bareNs.toFixed(0)} ns`,
    };
  } finally {
    object.close();
    await lab.close();
  }
}

export async function run(): Promise<Row[]> {
  const sent: Load = {
    what: "To another site, IPv4 TCP, 1 flow",
    version: 4,
    flows: 1,
    window: false,
    outbound: true,
    limit: 3,
  };
  return [...(await costRows([...LOADS, sent])), await creationRow()];
}
