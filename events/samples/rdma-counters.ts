// Every counter of an RDMA port, declared once. It imports nothing: the page and the reading thread use it too.

export const RDMA_LIMITS = {
  /** Of one host. Those beyond `readPorts` are listed with no counters. */
  ports: 256,
  readPorts: 32,
  candidates: 16,
  /** Of all counters of one sample set. */
  spans: 40_000,
} as const;

/** A name is stored in sample sets, so it is never changed or reused. A `trouble` is worded as `counted` takes it. */
export const RDMA_TABLE = {
  ingressBytes: {},
  egressBytes: {},
  ingressPackets: {},
  egressPackets: {},
  /** Packets that arrived with an ECN mark. */
  markedPackets: { trouble: "congestion mark" },
  /** Congestion notification packets, which a receiver sends for marks and a sender slows down for. */
  notificationsSent: { trouble: "sent congestion notification" },
  notificationsHandled: { trouble: "handled congestion notification" },
  /** Packets that arrived after a gap. */
  outOfSequence: { trouble: "out-of-sequence packet" },
  /** Gaps that a peer found in what this port sent. */
  sequenceErrors: { trouble: "sequence error" },
  /** Of the Ethernet port, so TCP may have caused them. */
  pausesReceived: { trouble: "received pause frame" },
  pausesSent: { trouble: "sent pause frame" },
  /** InfiniBand's ticks with data and no credit to send it. Any busy link has some. */
  sendWaits: {},
} as const satisfies Record<string, { trouble?: string }>;

export type RdmaCounter = keyof typeof RDMA_TABLE;

export const RDMA_COUNTERS = Object.keys(RDMA_TABLE) as RdmaCounter[];

export function isRdmaCounter(name: string): name is RdmaCounter {
  return Object.hasOwn(RDMA_TABLE, name);
}
