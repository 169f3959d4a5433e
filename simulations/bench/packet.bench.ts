import type { Row } from "./benchmark.ts";
import { costRows, type Load } from "./kernel/cost.ts";
import { FLOW_COUNTS, flowsLabel } from "./kernel/yardstick.ts";

export const title =
  "The cost per packet of the tc and the socket program, with tasks, loss, peers and the ledger all on";

const LOADS: Load[] = [
  ...([4, 6] as const).flatMap((version) =>
    FLOW_COUNTS.map((flows) => {
      return {
        what: `IPv${version} TCP, ${flowsLabel(flows)}`,
        version,
        flows,
        window: true,
        limit: flows > 1 ? 3 : 2.5,
      };
    }),
  ),
  { what: "IPv4 TCP, 1 flow, sent", version: 4, flows: 1, window: true, outbound: true, limit: 2.5 },
  ...[1, 100].map((flows): Load => {
    return {
      what: `IPv4 TCP, ${flowsLabel(flows)}, while another CPU sends on the same`,
      version: 4,
      flows,
      window: true,
      shared: true,
    };
  }),
  { what: "IPv4 TCP, a new flow on every packet", version: 4, flows: 1, window: true, allNew: true },
];

export function run(): Promise<Row[]> {
  return costRows(LOADS);
}
