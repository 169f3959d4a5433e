import { type BurstTimes, EPISODE_US, RECORDER_INTERVAL_US } from "../../events/agent/recorder.ts";

const BUCKETS_PER_PAGE = EPISODE_US / RECORDER_INTERVAL_US;
/** A host's word is compared with those of its neighbours for this long. */
const KEPT_MS = 5000;
const MAX_PAGES = 20_000;

/** One second of one switch. */
interface Page {
  openedAtMs: number;
  /** How many ports burst in each bucket. */
  bursting: Uint16Array;
  /** The messages that it has counted, since one may come twice. */
  counted: Set<string>;
}

/** Lays the hosts' burst times over each other. It takes their clocks as they are: the report judges that. */
export class ContentionWatch {
  readonly #pages = new Map<string, Page>();

  /** Gives each time at which this message brings a switch to `threshold` bursting ports, at most one a second. */
  hear({ host, rack, startUs, ports }: BurstTimes, threshold: number, nowMs: number): number[] {
    for (const [key, { openedAtMs }] of this.#pages) {
      if (nowMs - openedAtMs < KEPT_MS) break;
      this.#pages.delete(key);
    }
    const message = `${host}\n${startUs}`;
    const first = Math.round(startUs / RECORDER_INTERVAL_US);
    const touched = new Set<Page>();
    const reached = new Map<number, number>();
    for (const port of ports) {
      let countedUpTo = first;
      for (const [offset, length] of port.spans.toSorted(([a], [b]) => a - b)) {
        const end = first + offset + length;
        for (let bucket = Math.max(first + offset, countedUpTo); bucket < end; bucket++) {
          const second = Math.floor(bucket / BUCKETS_PER_PAGE);
          const page = this.#page(`${rack}\n${port.switch}\n${second}`, nowMs);
          if (!page || page.counted.has(message)) continue;
          touched.add(page);
          const at = bucket % BUCKETS_PER_PAGE;
          page.bursting[at] = (page.bursting[at] ?? 0) + 1;
          if (page.bursting[at] === threshold) reached.set(second, Math.min(bucket, reached.get(second) ?? bucket));
        }
        countedUpTo = Math.max(countedUpTo, end);
      }
    }
    for (const page of touched) page.counted.add(message);
    return Array.from(reached.values(), (bucket) => bucket * RECORDER_INTERVAL_US);
  }

  #page(key: string, nowMs: number): Page | undefined {
    if (!this.#pages.has(key) && this.#pages.size < MAX_PAGES) {
      this.#pages.set(key, { openedAtMs: nowMs, bursting: new Uint16Array(BUCKETS_PER_PAGE), counted: new Set() });
    }
    return this.#pages.get(key);
  }
}
