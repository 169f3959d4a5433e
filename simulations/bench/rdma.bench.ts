// On a made sysfs tree, whose files answer at once. A real device's firmware is slower, and was not measured.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { type Demand, demandOf, RdmaWatch, RECORDING } from "../../agent/rdma/watch.ts";
import { silentLogger } from "../../base/logger.ts";
import { formatDuration } from "../../base/units.ts";
import { seal } from "../../events/samples/envelope.ts";
import { packSpans } from "../../events/samples/rdma.ts";
import { DEFAULT_GRID } from "../../events/samples/window.ts";
import { addRdmaDevice } from "../synthetic/rdma-sysfs.ts";
import { median, type Row } from "./benchmark.ts";

export const title = "RDMA: reading the counters of made, idle mlx5 ports";

const SETTLE_MS = 3000;
const MEASURED_MS = 5000;

async function row(what: string, ports: number, demand: Demand): Promise<Row> {
  const root = mkdtempSync(join(tmpdir(), "rdma-"));
  for (let port = 0; port < ports; port++) addRdmaDevice(root, `mlx5_${port}`, "mlx5");
  const findHolders = async () => () => ({ candidates: [] });
  const beforeBytes = process.memoryUsage.rss();
  const watch = await RdmaWatch.open({ log: silentLogger, root, interfaces: () => [], findHolders });
  try {
    watch.demand(demand);
    await delay(SETTLE_MS);
    const [startNs, before] = [process.hrtime.bigint(), process.cpuUsage()];
    await delay(MEASURED_MS);
    const { user, system } = process.cpuUsage(before);
    const { rdma = [] } = watch.cut(startNs, MEASURED_MS * 1000);
    const edges = rdma[0]?.counters.ingressBytes?.edgesUs ?? [];
    const arrays = rdma.flatMap(({ counters }) => Object.values(counters).map(packSpans));
    const figures = [
      `${((user + system) / MEASURED_MS / 10).toFixed(2)}% of a core`,
      ports > 0 &&
        `bytes every ${formatDuration(median(edges.slice(1).map((edge, i) => edge - (edges[i] as number))))}`,
      demand === RECORDING && `${Math.round((process.memoryUsage.rss() - beforeBytes) / 1e6)} MB more memory`,
      demand === RECORDING &&
        `${Math.round((seal(2, new Uint8Array(), arrays).length / MEASURED_MS) * 3.6)} MB an hour on disk`,
    ];
    return { what, measured: figures.filter(Boolean).join("; ") };
  } finally {
    watch.close();
    rmSync(root, { recursive: true });
  }
}

export async function run(): Promise<Row[]> {
  return [
    await row("Recording, with no RDMA device", 0, RECORDING),
    await row("Recording, 8 ports", 8, RECORDING),
    await row("A window, 1 port", 1, demandOf(DEFAULT_GRID)),
    await row("A window, 8 ports", 8, demandOf(DEFAULT_GRID)),
  ];
}
