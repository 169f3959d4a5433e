// Made RDMA ports, for sample sets.

/** What 100 Gbit/s carries in a millisecond. */
export const RDMA_LINE = 12_500_000;

/** Readings at even steps from the window's start. */
export const steps = (stepUs, values) => ({ edgesUs: [0, ...values.map((_, i) => (i + 1) * stepUs)], values });

export function rdmaPort(counters, head = {}) {
  const candidates = [{ task: "slurm:7", workload: "slurm:ada/train", user: "ada", queuePairs: 4 }];
  const defaults = { device: "mlx5_0/1", linkBitsPerSecond: 100e9, interfaces: ["eth0"], overlap: "none", candidates };
  return { ...defaults, ...head, counters };
}

/** Over 2 s, in steps of 100 ms: idle, at 80% of line rate from 500 ms to 1 s, and not read from 1.5 s on. */
export function busyRdmaPort(head = {}) {
  const fifths = (...values) =>
    steps(
      100_000,
      values.flatMap((value) => Array(5).fill(value)),
    );
  const counters = {
    ingressBytes: fifths(0, RDMA_LINE * 80, 0, null),
    egressBytes: fifths(0, 0, 0, 0),
    markedPackets: fifths(0, 24, 0, 0),
  };
  return rdmaPort(counters, head);
}
