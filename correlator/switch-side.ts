// A switch's counts for a port, checked against what the host itself received.
import { formatTime } from "../base/units.ts";
import type { ReportScope } from "../events/reports/correlation.ts";
import type { SwitchSide } from "../events/reports/switch-counts.ts";

/** The two ends count framing differently, and a switch may leave out the frames that it makes itself. */
const MIN_SENT_SHARE = 0.9;
const SLACK_BYTES = 10_000;
const BEHIND =
  "The switch counted less traffic than the host received, so its counters were stale or the port is another's. Check the switch's `refresh` and `ports` in rackscope.yaml.";

interface HostPort {
  host: string;
  interface: string | null;
  switch: string | null;
  /** Null where it was not sampled. */
  ingressBytes: number | null;
}

/** Undefined where the port's switch is not polled. */
export function switchSideOf({ switchCounts, switchesDue }: ReportScope, own: HostPort): SwitchSide | undefined {
  if (own.switch !== null && switchesDue?.includes(own.switch)) return { port: null, counts: null, pending: true };
  const logged = switchCounts?.find((one) => one.host === own.host && one.interface === own.interface);
  if (!logged) return undefined;
  const { port, reason } = logged;
  if (!logged.counts) return { port, counts: null, reason };
  const { fromUs, toUs, ...counts } = logged.counts;
  const [sent, received] = [counts.outBytes, own.ingressBytes];
  const isCompared = sent !== null && received !== null;
  if (isCompared && sent < MIN_SENT_SHARE * received - SLACK_BYTES) return { port, counts: null, reason: BEHIND };
  const windowShare = isCompared && sent > 0 ? Math.min(1, received / sent) : null;
  return { port, counts: { ...counts, from: formatTime(fromUs), to: formatTime(toUs), windowShare } };
}
