import { reportOf, START_US } from "./sets.fixture.ts";

/**
 * The report of sets whose switch was read from 4 s before the window to 4 s after. Each host's port sent what the host
 * received, and `outside` bytes more.
 */
export function countedReport(sets, countsByHost) {
  const switchCounts = sets.map(({ host, ports: [{ series }] }) => {
    const { outside = 0, reason, ...own } = countsByHost[host] ?? {};
    const outBytes = series.ingressBytes.reduce((sum, bytes) => sum + bytes, outside);
    const span = { fromUs: START_US - 4e6, toUs: START_US + 6e6 };
    const counts = { outDiscards: 0, outErrors: 0, inDiscards: 0, inErrors: 0, outBytes, ...span, ...own };
    return { host, interface: "eth0", port: `Et-${host}`, ...(reason ? { reason } : { counts }) };
  });
  return reportOf(sets, { switchCounts });
}
