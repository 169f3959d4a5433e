// Shares the bytes that crossed the wire to or from one server among the requests that caused them. Pure.
// The wire is a row of cells, such as a window's buckets. A request takes bytes only from the cells that it was alive in,
// and no more than it can explain, so what nothing explains is left over, and no cell gives more than it has.

/** Packets' headers are 4.6% of a full-sized TCP segment's data, and 9.2% within WireGuard. */
const HEADER_SHARE = 0.1;
/** One acknowledgement for each segment that goes the other way. */
const ACKNOWLEDGEMENT_SHARE = 0.05;
/** However small a call or a reply is, it takes a packet, and may need an acknowledgement. */
const BYTES_A_REQUEST = 200;

export type Way = "ingress" | "egress";

/** One or more requests of one cause. */
export interface Claim<Who> {
  /** Null for what nobody is charged for. It still keeps its bytes from the others. */
  who: Who | null;
  /** The cells in which its call was first sent and its reply had arrived. They may lie outside the row. */
  first: number;
  last: number;
  requests: number;
  /** The calls and the replies, without the packets' headers. */
  sentBytes: number;
  receivedBytes: number;
}

/** In one direction: the bytes of the calls or the replies, and the most that the wire may add to them. */
export function explainedBy(
  { requests, sentBytes, receivedBytes }: Pick<Claim<unknown>, "requests" | "sentBytes" | "receivedBytes">,
  way: Way,
): { own: number; extra: number } {
  const [own, opposite] = way === "egress" ? [sentBytes, receivedBytes] : [receivedBytes, sentBytes];
  return { own, extra: own * HEADER_SHARE + opposite * ACKNOWLEDGEMENT_SHARE + requests * BYTES_A_REQUEST };
}

/**
 * For each cell, how many of its bytes are whose. They are whole, and add up to the cell's at most. The claims are in the
 * order of their ends.
 */
export function shareWire<Who>(wire: ArrayLike<number>, way: Way, claims: Claim<Who>[]): Shares<Who> {
  const cells = wire.length;
  // A call leaves soon after its request starts, and a reply arrives just before it ends. So replies are placed as calls
  // are, with time running backwards.
  const turned = (cell: number): number => (way === "egress" ? cell : cells - 1 - cell);
  const takers = claims
    .filter(({ first, last }) => last >= 0 && first < cells)
    .map((claim, at) => {
      const { who, first, last } = claim;
      const [from, to] = way === "egress" ? [first, last] : [turned(last), turned(first)];
      const inside = (Math.min(to + 1, cells) - Math.max(from, 0)) / (to + 1 - from);
      return { who, from, to, ...explainedBy(claim, way), inside, order: way === "egress" ? at : -at, taken: 0 };
    })
    .sort((a, b) => a.to - b.to || a.from - b.from || a.order - b.order);
  const free = new FreeBytes(Float64Array.from(wire, (_, cell) => Math.max(0, wire[turned(cell)] as number)));
  const shares = new Shares<Who>(cells);
  const fillTo = (target: (taker: (typeof takers)[number]) => number): void => {
    for (const taker of takers) {
      const { who, from, to } = taker;
      taker.taken += free.take(from, to, Math.floor(target(taker)) - taker.taken, (cell, bytes) => {
        if (who !== null) shares.add(turned(cell), who, bytes);
      });
    }
  };

  const within = (part: "own" | "extra"): number => total(takers.map((one) => one[part] * one.inside));
  const ownShare = Math.min(1, free.total / (total(takers.map((one) => (one.inside === 1 ? one.own : 0))) || 1));
  const extraShare = Math.min(1, Math.max(0, free.total - within("own")) / (within("extra") || 1));
  // What lived in one cell is certain. Then all grow alike by what the wire shows of headers. Next come the requests that
  // reach past an end of the row, since it is not known how much of them lies within it. What is left goes to any with room.
  fillTo((one) => (one.from === one.to ? one.own * ownShare : 0));
  fillTo((one) => (one.inside === 1 ? one.own * ownShare + one.extra * extraShare : 0));
  fillTo((one) => one.own + one.extra * extraShare);
  fillTo((one) => one.own + one.extra);
  // In a long queue the places drift, and leave a hole where it ends. What its causes' other requests left unused fills that.
  const unused = new Map<Who | null, number>();
  for (const { who, own, extra, taken, inside } of takers) {
    if (who !== null && inside === 1) unused.set(who, (unused.get(who) ?? 0) + Math.floor(own + extra) - taken);
  }
  for (const { who, from, to } of takers) {
    const room = unused.get(who);
    if (room)
      unused.set(who, room - free.take(from, to, room, (cell, bytes) => shares.add(turned(cell), who as Who, bytes)));
  }
  return shares;
}

/** Divides an amount as a cell's `wireBytes` are shared. The parts are whole, and leave the unshared part over. */
export function divide<Who>(amount: number, shares: Map<Who, number>, wireBytes: number): [Who, number][] {
  let [sharedBytes, given] = [0, 0];
  return Array.from(shares, ([who, bytes]): [Who, number] => {
    sharedBytes += bytes;
    const part = Math.round(amount * (sharedBytes / wireBytes)) - given;
    given += part;
    return [who, part];
  }).filter(([, part]) => part > 0);
}

/** A chain of parts for each cell. A map for each would take megabytes for each server, and a host may have hundreds. */
export class Shares<Who> {
  /** Places in the lists below, or -1. */
  readonly #newest: Int32Array;
  readonly #earlier: number[] = [];
  readonly #who: Who[] = [];
  readonly #bytes: number[] = [];

  constructor(cells: number) {
    this.#newest = new Int32Array(cells).fill(-1);
  }

  add(cell: number, who: Who, bytes: number): void {
    const newest = this.#newest[cell] as number;
    if (newest >= 0 && this.#who[newest] === who) {
      (this.#bytes[newest] as number) += bytes;
      return;
    }
    this.#newest[cell] = this.#earlier.push(newest) - 1;
    this.#who.push(who);
    this.#bytes.push(bytes);
  }

  of(cell: number): Map<Who, number> {
    const shares = new Map<Who, number>();
    for (let part = this.#newest[cell] as number; part >= 0; part = this.#earlier[part] as number) {
      const who = this.#who[part] as Who;
      shares.set(who, (shares.get(who) ?? 0) + (this.#bytes[part] as number));
    }
    return shares;
  }
}

/** What is left in each cell. Emptied cells are stepped over, so a long request does not walk through them all. */
class FreeBytes {
  readonly total: number;
  readonly #bytes: Float64Array;
  /** No cell from this one up to that one has anything left. */
  readonly #next: Int32Array;

  constructor(bytes: Float64Array) {
    this.total = total(bytes);
    this.#bytes = bytes;
    this.#next = Int32Array.from({ length: bytes.length + 1 }, (_, cell) => (bytes[cell] === 0 ? cell + 1 : cell));
  }

  /** Takes the earliest, and says how much that was. */
  take(from: number, to: number, wanted: number, note: (cell: number, bytes: number) => void): number {
    const end = Math.min(to + 1, this.#bytes.length);
    let taken = 0;
    for (let cell = this.#firstFrom(Math.max(0, from)); cell < end && taken < wanted; cell = this.#firstFrom(cell)) {
      const bytes = Math.min(wanted - taken, this.#bytes[cell] as number);
      taken += bytes;
      note(cell, bytes);
      (this.#bytes[cell] as number) -= bytes;
      if (this.#bytes[cell] === 0) this.#next[cell] = cell + 1;
    }
    return taken;
  }

  #firstFrom(start: number): number {
    const next = this.#next;
    let cell = start;
    while (next[cell] !== cell) {
      next[cell] = next[next[cell] as number] as number;
      cell = next[cell] as number;
    }
    return cell;
  }
}

function total(amounts: Iterable<number>): number {
  let sum = 0;
  for (const amount of amounts) sum += amount;
  return sum;
}
