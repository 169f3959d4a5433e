export const PORT = { interface: "eth0", switch: "r1", linkBitsPerSecond: 1e9 };
export const CLOCK = { source: "stated", status: "synchronised", offsetUs: null, errorUs: 10, server: null };

/** Every bucket holds half of what the link carries. */
export function sampleSet(captureId, window = { startUs: 1e15, intervalUs: 1000, buckets: 10 }) {
  const ingressBytes = new Uint32Array(window.buckets).fill(62.5 * window.intervalUs);
  const ports = [{ ...PORT, nic: null, sawTcp: false, series: { ingressBytes } }];
  return { ...window, captureId, host: "h1", rack: "r1", origin: "simulated", clock: CLOCK, ports, tasks: null };
}
