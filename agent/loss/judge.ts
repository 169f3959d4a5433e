// Turns a window's signs into lost packets.
//
// Linux gives each IPv4 packet of a TCP connection the next ID, and a retransmit takes a new one. So the IDs that never
// come are exactly the packets that were lost, but for needless ones after which a flow falls silent. Other senders number
// their packets otherwise, and one flow may show only two packets, so trust is given to a peer as a whole. For the rest,
// and for IPv6, the evidence is a hole in the sequence that a retransmit filled. That misses a flow's last packets, and is
// a lower bound.
import type { Exchange, Sign, WindowReading } from "../../bpf/types.ts";
import type { LossEvidence } from "../../events/samples/sample-set.ts";
import { byFlow, type FlowStory, type Gap, packetsLostIn, readFlow, TIMEOUT_US, wasFilled } from "./flow.ts";

/** Linux starts a packet's time to live here. The systems that share one count among connections start higher. */
const LINUX_HOPS = 64;
/** A peer keeps its trust with one wild flow for this many that count. */
const FLOWS_PER_WILD_FLOW = 10;
/** Fewer odd signs than this prove nothing about a peer. */
const MIN_ODD_SIGNS = 4;
const MAX_ACKNOWLEDGEMENTS_LOST = 0.2;
/** Linux starts each connection's IDs at random, so those of two flows are seldom this near. */
const NEAR_IDS = 256;
/** A packet is waited for this many times as long as the latest has taken. */
const PATIENCE = 2;

export interface Loss {
  exchange: Exchange;
  packets: number;
  /** The packet that showed it. */
  sign: Sign;
  /** It showed only when its sender gave up waiting. */
  timedOut: boolean;
}

/** What the recorder has learnt of a peer from flows whose signs it no longer holds. */
export interface PeerRecord {
  numberedFlows: number;
  wildFlows: number;
  /** Some flow's IDs could not show all of its loss. */
  wasUnsure: boolean;
}

export const NO_RECORD: PeerRecord = { numberedFlows: 0, wildFlows: 0, wasUnsure: false };

export interface Judgement {
  losses: Loss[];
  /** Whether an exchange's count is all of its loss, and what it rests on. */
  basisOf(exchange: Exchange): { exact: boolean; evidence: LossEvidence | null };
}

interface Peer extends PeerRecord {
  unsure: boolean;
  flows: FlowStory[];
  trusted: boolean;
}

export function judgeLoss(
  { exchanges, signs, signsWhole, readUs }: Pick<WindowReading, "exchanges" | "signs" | "signsWhole" | "readUs">,
  recordOf: (address: string | null) => PeerRecord = () => NO_RECORD,
): Judgement {
  const peers = new Map<string | null, Peer>();
  const peerOf = ({ peer: address }: Exchange): Peer => {
    const peer = peers.get(address) ?? {
      ...recordOf(address),
      unsure: false,
      flows: [],
      trusted: false,
    };
    peers.set(address, peer);
    return peer;
  };
  for (const exchange of exchanges) {
    peerOf(exchange).numberedFlows += exchange.numberedFlows;
    peerOf(exchange).unsure ||= exchange.unsure;
  }
  for (const own of byFlow(signs)) peerOf(own[0].exchange).flows.push(readFlow(own));

  const losses: Loss[] = [];
  for (const [address, peer] of peers) {
    const counts = countsOf(peer);
    // Any sender pauses. It stands for a loss only where the IDs between cannot have gone to its other connections.
    for (const gap of counts === "own" ? [] : gapsOf(peer)) if (gap.kind === "pause") gap.kind = "bare";
    peer.trusted = address !== null && counts !== "shared" && numbersInTurn(peer);
    peer.unsure ||= peer.wasUnsure && !peer.trusted;
    const lateUs = peer.flows.reduce((most, flow) => Math.max(most, flow.lateUs), 0);
    // Where a peer's packets are reordered, those of a young gap may still be on their way.
    const mayStillCome = ({ atUs }: Sign): boolean => lateUs > 0 && readUs - atUs < PATIENCE * lateUs;
    for (const flow of peer.flows) {
      const owned = flow.signs.find(({ exchange }) => exchange.owner)?.exchange;
      const lose = (sign: Sign, packets: number, timedOut: boolean): void => {
        const exchange = sign.exchange.owner ? sign.exchange : (owned ?? sign.exchange);
        if (packets > 0) losses.push({ exchange, packets, sign, timedOut });
      };
      if (!peer.trusted || flow.wild) {
        peer.unsure = true;
        for (const hole of flow.holes) if (!mayStillCome(hole.sign)) lose(hole.sign, packetsLostIn(hole), false);
        continue;
      }
      for (const gap of flow.gaps.filter(({ packets }) => packets > 0)) {
        const { sign } = gap;
        if (!isBorneOut(gap, signsWhole) || mayStillCome(sign)) peer.unsure = true;
        else lose(sign, gap.packets, gap.kind !== "hole" && sign.payloadBytes > 0 && silenceUs(sign) >= TIMEOUT_US);
      }
      // Those before its first ID, as after a SYN-ACK.
      for (const hole of flow.holes.filter(({ sign }) => !sign.id)) lose(hole.sign, packetsLostIn(hole), false);
    }
  }
  return {
    losses,
    basisOf(exchange) {
      const { unsure, trusted } = peerOf(exchange);
      return { exact: signsWhole && !unsure, evidence: trusted ? "ip-id" : unsure ? "sequence" : null };
    },
  };
}

function silenceUs({ atUs, previousUs }: Sign): number {
  return atUs - previousUs;
}

/** Where signs went missing, so may those of the late packets that would undo a gap. */
function isBorneOut({ kind, hole }: Gap, signsWhole: boolean): boolean {
  if (hole) return wasFilled(hole) && (signsWhole || hole.resentBytes > 0);
  return kind !== "bare" && signsWhole;
}

function gapsOf({ flows }: Peer): Gap[] {
  return flows.flatMap((flow) => flow.gaps).filter(({ packets }) => packets > 0);
}

/** Whether a peer's flows each count by themselves, as far as the IDs of different flows show. */
function countsOf(peer: Peer): "own" | "shared" | "unknown" {
  const inTurn = gapsOf(peer)
    .map(({ sign }) => sign)
    .sort((a, b) => a.atUs - b.atUs);
  const distances = inTurn.flatMap((sign, at) => {
    const before = inTurn[at - 1];
    return before?.id && sign.id && before.flow !== sign.flow ? [(sign.id.value - before.id.value) & 0xffff] : [];
  });
  const near = distances.filter((distance) => distance < NEAR_IDS).length;
  if (near >= MIN_ODD_SIGNS && near > distances.length / 2) return "shared";
  return distances.length - near >= MIN_ODD_SIGNS ? "own" : "unknown";
}

function numbersInTurn(peer: Peer): boolean {
  const { numberedFlows, wildFlows, flows } = peer;
  const wild = wildFlows + flows.filter((flow) => flow.wild).length;
  const gaps = gapsOf(peer);
  const many = (kind: Gap["kind"], limit: number): boolean => {
    const odd = gaps.filter((gap) => gap.kind === kind).length;
    return odd >= MIN_ODD_SIGNS && odd > limit;
  };
  const arrived = flows.reduce((sum, flow) => sum + (flow.signs.at(-1)?.arrived ?? 0), 0);
  return (
    numberedFlows > 0 &&
    wild * FLOWS_PER_WILD_FLOW <= numberedFlows &&
    gaps.every(({ sign }) => sign.hops <= LINUX_HOPS) &&
    !many("bare", gaps.length / 2) &&
    !many("acknowledgement", arrived * MAX_ACKNOWLEDGEMENTS_LOST)
  );
}
