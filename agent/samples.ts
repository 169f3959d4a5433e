// From what the kernel read to the parts of a sample set.
import type { OwnerReading, PortReading } from "../bpf/types.ts";
import { FLOWS_SATURATED, type Port, type PortSamples, type TaskSamples } from "../events/samples/sample-set.ts";
import type { NicChange } from "./host/nic.ts";
import type { TaskIdentity } from "./tasks/namer.ts";

const SKETCH_BITS = 128;
const MAX_CELL = 0xffff_ffff;

export function portSamples(
  port: Port,
  reading: PortReading | undefined,
  driver: NicChange,
  knowsSites: boolean,
): PortSamples {
  if (!reading || reading.vanished) {
    const reason = `${port.interface} was removed before the window ended. Check the host's kernel log, and capture again.`;
    return { ...port, nic: null, sawTcp: false, series: {}, failure: { reasonCode: "interface-vanished", reason } };
  }
  const { ingressBytes, egressBytes, ingressEcnBytes, ingressRetransmitBytes, egressRetransmitBytes } = reading;
  const flows = Uint32Array.from(reading.flowBits, estimateFlows);
  const series = { ingressBytes, egressBytes, ingressEcnBytes, ingressRetransmitBytes, egressRetransmitBytes, flows };
  const { ingressCrossSiteBytes, egressCrossSiteBytes } = reading;
  const crossSite = knowsSites ? { ingressCrossSiteBytes, egressCrossSiteBytes } : {};
  return { ...port, ...driver, sawTcp: reading.sawIngressTcp, series: { ...series, ...crossSite } };
}

function estimateFlows(bits: number): number {
  return bits >= SKETCH_BITS ? FLOWS_SATURATED : Math.round(SKETCH_BITS * Math.log(SKETCH_BITS / (SKETCH_BITS - bits)));
}

/** Adds up the cgroups of each task. Its user is that of the cgroup which moved the most. */
export function taskSamples(readings: OwnerReading[], identities: TaskIdentity[]): TaskSamples[] {
  const tasks = new Map<string, TaskSamples>();
  const ranked = readings
    .map(({ ingress, egressBytes }, at) => {
      return { ingress, egressBytes, identity: identities[at], bytes: ingress.reduce((a, b) => a + b, egressBytes) };
    })
    .sort((a, b) => b.bytes - a.bytes);
  for (const { ingress, egressBytes, identity, bytes } of ranked) {
    if (!identity || bytes === 0) continue;
    const task = tasks.get(identity.task) ?? { ...identity, egressBytes: 0, ingress: new Uint32Array(ingress.length) };
    tasks.set(identity.task, task);
    task.egressBytes += egressBytes;
    for (let i = 0; i < ingress.length; i++) {
      task.ingress[i] = Math.min((task.ingress[i] ?? 0) + (ingress[i] ?? 0), MAX_CELL);
    }
  }
  return [...tasks.values()];
}
