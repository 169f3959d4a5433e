// What would have been enough. Each overflow is played again, a little larger, with more queue, fewer senders or fewer
// hosts, and the remedy is the smallest change that leaves next to none of the loss.
import { OTHER } from "../../base/names.ts";
import { formatBytes } from "../../base/units.ts";
import { counted, percent } from "../../base/wording.ts";
import type { Remedy } from "../../events/reports/remedy.ts";
import { sumSparse } from "../../events/samples/sparse.ts";
import { peak, sumBy } from "../arrays.ts";
import type { Rack, RackPort } from "../rack.ts";
import { queueShare } from "./buffer-share.ts";
import type { Weighed } from "./harm.ts";
import { type Overflow, overflowsOf } from "./overflows.ts";
import { countsOf, hostsOf, type Owned } from "./owners.ts";

/** The evidence that an estimate takes: separate times, packets, and the share of the finding's loss that they make. */
const MIN_TIMES = 3;
const MIN_LOST_PACKETS = 20;
const MIN_MEASURED_SHARE = 0.8;
/** The loss that a remedy may leave, so that one odd burst does not set its size. */
const LEFT_SHARE = 0.05;
/** With fewer addresses than this, the senders are flows, which cannot be counted. */
const MIN_ADDRESSES = 8;
const USUAL_ALPHA = 1;
const QUEUE_STEP_BYTES = 1000;

/** Whether the loss is gone, given each overflow's bytes that would still not fit. */
type Suffices = (excessBytes: (overflow: Overflow) => number) => boolean;

export function withRemedy(rack: Rack, finding: Weighed, faulty: ReadonlySet<RackPort>): Weighed {
  const margin = rack.scope.settings.remedyMargin;
  if (margin === undefined || !finding.bursts) return finding;
  const bursts = finding.bursts.filter(({ port }) => !faulty.has(port));
  const overflows = overflowsOf(rack, bursts).map((one) => ({ ...one, offeredBytes: one.offeredBytes * (1 + margin) }));
  const lostPackets = sumBy(overflows, (one) => one.lostPackets);
  const allLost = sumBy(bursts, ({ burst }) => burst.lostPackets ?? 0);
  const times = timesOf(overflows);
  if (times < MIN_TIMES || lostPackets < Math.max(MIN_LOST_PACKETS, MIN_MEASURED_SHARE * allLost)) return finding;

  const excess = sumBy(overflows, (one) => one.offeredBytes - one.heldBytes);
  const suffices: Suffices = (left) => sumBy(overflows, (one) => Math.max(0, left(one))) <= LEFT_SHARE * excess;
  const parts = {
    moreQueueBytes: moreQueue(excess, suffices),
    ...(finding.kind === "incast" && fewerSenders(overflows, suffices)),
    ...(finding.kind.endsWith("-contention") && fewerHosts(rack, bursts, overflows, suffices)),
  };
  const remedy: Remedy = {
    estimate: true,
    message: inWords(parts, finding, overflows),
    assumptions: [
      `Later bursts are at most ${percent(margin)} larger than these, which lost ${counted(lostPackets, "packet")} at ${counted(times, "time")}.`,
      ...modelOf(overflows, parts),
    ],
    ...parts,
  };
  return { ...finding, remedy };
}

type Parts = Pick<Remedy, "moreQueueBytes" | "senders" | "hosts">;

/** Ports that overflow together are one piece of evidence. */
function timesOf(overflows: Overflow[]): number {
  let [times, until] = [0, -1];
  for (const { start, end } of overflows.toSorted((a, b) => a.start - b.start)) {
    if (start >= until) times++;
    until = Math.max(until, end);
  }
  return times;
}

/** The least of 1 to `most` that is enough, where more never does worse. */
function least(most: number, isEnough: (amount: number) => boolean): number | undefined {
  if (most < 1 || !isEnough(most)) return undefined;
  let [low, high] = [1, most];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (isEnough(middle)) high = middle;
    else low = middle + 1;
  }
  return high;
}

function moreQueue(excessBytes: number, suffices: Suffices): number {
  const most = Math.ceil(excessBytes / QUEUE_STEP_BYTES);
  const steps = least(most, (more) => suffices((one) => one.offeredBytes - one.heldBytes - more * QUEUE_STEP_BYTES));
  return (steps ?? most) * QUEUE_STEP_BYTES;
}

function fewerSenders(overflows: Overflow[], suffices: Suffices): Pick<Remedy, "senders"> {
  const cut = least(99, (cut) => suffices((one) => one.offeredBytes * (1 - cut / 100) - one.heldBytes));
  if (cut === undefined) return {};
  const share = (100 - cut) / 100;
  const usual = median(overflows.map(addressesIn));
  const atOnce = Math.floor(usual * share);
  const isKnown = usual >= MIN_ADDRESSES && atOnce > 0;
  return { senders: isKnown ? { share, atOnce, of: usual } : { share, atOnce: null, of: null } };
}

/** The addresses that sent to the burst's main task, or 0 where some did not fit the agent's table. */
function addressesIn({ port, start, end }: Overflow): number {
  const main = port.bursts.find(({ startBucket }) => startBucket === start)?.tasks[0]?.task;
  const addresses = port.conversations
    .filter(({ task, ingress, lost }) => task === main && sumSparse(ingress, start, end) + sumSparse(lost, start, end))
    .map(({ address }) => address);
  return addresses.includes(OTHER) ? 0 : addresses.length;
}

/** Each of S busy queues may hold αB / (1 + αS). The ports share one B, so it is the usual one of all their overflows. */
function fewerHosts(rack: Rack, bursts: Owned[], overflows: Overflow[], suffices: Suffices): Pick<Remedy, "hosts"> {
  const of = hostsOf(bursts).length;
  const own = countsOf(bursts, rack.scope.window.buckets);
  const alpha = overflows[0]?.buffer?.alpha ?? USUAL_ALPHA;
  const bufferBytes = median(overflows.map(({ heldBytes, queues }) => (heldBytes * (1 + alpha * queues)) / alpha));
  const move = least(of - 1, (move) =>
    suffices(({ start, end, offeredBytes, queues }) => {
      const left = Math.max(1, queues - (peak(own, start, end) * move) / of);
      return offeredBytes - queueShare({ alpha, bufferBytes }, left);
    }),
  );
  return move === undefined ? {} : { hosts: { move, of } };
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;
}

function inWords({ moreQueueBytes, senders, hosts }: Parts, { culprit }: Weighed, overflows: Overflow[]): string {
  const ports = new Set(overflows.map(({ port }) => port)).size;
  const where = ports > 1 ? `each of the ${ports} ports that lost packets` : `the port of ${hostsOf(overflows)[0]}`;
  const some = senders?.atOnce ? `${senders.atOnce} of the ${senders.of}` : `${percent(senders?.share ?? 0)} of the`;
  const ways = [
    senders && `asking at most ${some} senders at a time`,
    hosts && `moving ${hosts.move} of ${culprit ? `${culprit}'s` : "these"} ${hosts.of} hosts off this switch`,
    `${formatBytes(moreQueueBytes)} more queue for ${where}`,
  ].filter(Boolean);
  return `${ways.length > 1 ? "Either " : ""}${ways.join(", or ")}${ways.length > 1 ? "," : ""} would have been enough.`;
}

function modelOf(overflows: Overflow[], { senders, hosts }: Parts): string[] {
  const isConfigured = overflows.every(({ buffer }) => buffer);
  return [
    isConfigured
      ? "The switch's buffer is as configured, and a whole burst must fit its queue."
      : "The queue holds four fifths of what got through, as each burst came nearly all at once. Configure the switch's buffer for a safer figure.",
    "A lost packet is a full frame of 1,514 bytes, and was lost at this switch.",
    ...(senders ? ["The senders send alike, and each group is asked when the one before has arrived."] : []),
    ...(hosts && !isConfigured ? [`The ports share one buffer, with α = ${USUAL_ALPHA}.`] : []),
    ...(hosts
      ? [
          `No other switch gets more than ${hosts.of - hosts.move} of them, and nothing that bursts with them takes their place.`,
        ]
      : []),
  ];
}
