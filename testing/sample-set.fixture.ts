import type { SampleSet } from "../events/samples/sample-set.ts";

export const PORT = { interface: "eth0", switch: "tor", linkBitsPerSecond: 1e9 };
export const CLOCK = { source: "stated", status: "synchronised", offsetUs: 0, errorUs: 20, server: null } as const;

/** A host at 1 Gbit/s whose task `slurm:7` fills the port in the given buckets. */
export function burstingSet({
  captureId,
  host,
  rack,
  window,
  busy = [10, 11, 12],
  lossy = false,
  task = "slurm:7",
}): SampleSet {
  const series = (bytes) => Uint32Array.from({ length: window.buckets }, (_, i) => (busy.includes(i) ? bytes : 0));
  const ingressBytes = series(window.intervalUs * 120);
  return {
    ...window,
    captureId,
    host,
    rack,
    origin: "simulated",
    clock: CLOCK,
    ports: [
      {
        ...PORT,
        nic: null,
        sawTcp: true,
        series: { ingressBytes, egressBytes: series(66), ingressRetransmitBytes: series(lossy ? 1500 : 0) },
      },
    ],
    tasks: [{ task, workload: "slurm:ada/train", user: "ada", egressBytes: 198, ingress: ingressBytes }],
  };
}
