import type { SampleSet } from "../../events/samples/sample-set.ts";

export const HEAVY_GRID = { intervalUs: 100, buckets: 10_000 };

/** A valid set that packs into about 32 KB: every port bursts in every other bucket, and every task shares each burst. */
export function heavySet(
  head: Pick<SampleSet, "captureId" | "host" | "rack" | "startUs">,
  ports = 16,
  tasks = 200,
): SampleSet {
  const everyOther = (bytes: number): Uint32Array =>
    Uint32Array.from({ length: HEAVY_GRID.buckets }, (_, bucket) => (bucket % 2 ? 0 : bytes));
  const [ingressBytes, ingress] = [everyOther(120_000), everyOther((120_000 * ports) / tasks)];
  const port = { switch: "tor", linkBitsPerSecond: 1e10, nic: null, sawTcp: true, series: { ingressBytes } };
  return {
    ...head,
    ...HEAVY_GRID,
    origin: "simulated",
    clock: { source: "stated", status: "synchronised", offsetUs: null, errorUs: 20, server: null },
    ports: Array.from({ length: ports }, (_, n) => ({ ...port, interface: `eth${n}` })),
    tasks: Array.from({ length: tasks }, (_, n) => ({
      task: `slurm:${n}`,
      workload: `slurm:ada/${n}`,
      user: "ada",
      egressBytes: 0,
      ingress,
    })),
  };
}
