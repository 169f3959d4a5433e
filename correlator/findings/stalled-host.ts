import { formatBytes, formatDuration } from "../../base/units.ts";
import { counted } from "../../base/wording.ts";
import { peak, sum } from "../arrays.ts";
import { retransmitsOf } from "../loss.ts";
import type { Rack, RackPort } from "../rack.ts";
import { findStalls, type Stall } from "../stalls.ts";
import type { Weighed } from "./harm.ts";

export function stallsOf({ scope }: Rack, { ingress, lineBytes, runs }: RackPort): Stall[] {
  return findStalls(ingress, lineBytes, runs, Math.ceil(scope.settings.thresholds.stallUs / scope.window.intervalUs));
}

export function describeStalls(rack: Rack, port: RackPort, stalls: Stall[]): Weighed {
  const { set, samples, ingress, lineBytes } = port;
  const { intervalUs } = rack.scope.window;
  const { silence, spike, end } = stalls.reduce((a, b) => (b.spike - b.silence > a.spike - a.silence ? b : a));
  const silenceUs = (spike - silence) * intervalUs;
  const spikeBytes = sum(ingress, spike, end);
  const timesLineRate = peak(ingress, spike, end) / lineBytes;
  const retransmits = retransmitsOf(samples);
  const retransmitBytes = retransmits ? sum(retransmits, spike, end + rack.repairBuckets) : null;
  const lostPackets = port.lost ? sum(port.lost, silence, end + rack.repairBuckets) : null;
  const missed = samples.nic?.missed ?? null;
  const repeats = stalls.length > 1 ? ` It stalled ${counted(stalls.length, "time")}.` : "";
  return {
    kind: "stalled-host",
    severity: "warning",
    strength: (lostPackets ?? retransmitBytes) || missed ? "confirmed" : "overlap",
    message: `${set.host} stalled: it took in nothing for ${formatDuration(silenceUs)}, then ${formatBytes(spikeBytes)} at ${timesLineRate.toFixed(1)} times line rate. That burst is the host catching up, not the switch.${repeats}`,
    nextStep: `Look on ${set.host} for what held up its receive path: long interrupts-off sections, starved softirqs, firmware or a paused VM.`,
    hosts: [set.host],
    evidence: {
      interface: samples.interface,
      stalls: stalls.length,
      startBucket: silence,
      silenceUs,
      spikeBytes,
      timesLineRate,
      lostPackets,
      retransmitBytes,
      missed,
    },
    bytes: spikeBytes,
  };
}
