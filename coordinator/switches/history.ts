// One switch's readings, from which the counts around any window can be worked out afterwards.
//
// A switch serves cached values, so an answer may be older than its question. Each port's reading therefore carries the
// earliest time that its values can date from. A window's counts run from the last reading that was answered before it
// to the first that is known to date from after it.
import { hasRestarted, MAX_REFRESH_US } from "../../correlator/wan/counters.ts";
import { COUNT_NAMES, type Counts, MAX_SWITCH_PORTS, type SpanCounts } from "../../events/reports/switch-counts.ts";

/** A value that has just changed may have spent this long on its way from the hardware. */
const PIPELINE_US = 2_000_000;
/** While the switch's other ports are refreshed, one that stands still for this long is quiet. */
const QUIET_US = 30_000_000;
/** A 32-bit counter that falls has wrapped only if that makes a rise this small. Anything else may be a clearing. */
const MAX_WRAPPED = 2n ** 24n;
const MAX_RISE_32 = 2n ** 31n;
/** A port's run, the earliest time of its values, and its totals in that run. */
const ROW = 2 + COUNT_NAMES.length;
const MAX_READINGS = 4000;
const MIN_READINGS = 12;

export interface PortSample {
  /** Changes when the counters are another series. */
  epoch: string;
  uptimeTicks: number | undefined;
  /** `outBytes` has 64 bits, and the rest 32. */
  values: Partial<Record<keyof Counts, bigint>>;
}

export interface Poll {
  askedUs: number;
  answeredUs: number;
  ports: Map<string, PortSample>;
}

/** A row for each port's slot, with NaN where there is no value. */
type Reading = Omit<Poll, "ports"> & { rows: Float64Array };

interface Track {
  slot: number;
  last: PortSample & { askedUs: number };
  /** Counts that are of two runs cannot be compared. */
  run: number;
  totals: number[];
  /** Its values changed at some time after this. */
  movedUs: number;
  /** What each counter read before it last fell, until it moves again. */
  fellFrom: PortSample["values"];
}

export type Outcome = SpanCounts | "not-before" | "not-yet" | "reset";

export class SwitchHistory {
  readonly #tracks = new Map<string, Track>();
  #readings: Reading[] = [];
  /** Some port's values changed after this. */
  #movedUs = Number.NEGATIVE_INFINITY;

  /** `refreshUs` is the oldest that a value can be, where that is known. */
  add({ askedUs, answeredUs, ports }: Poll, refreshUs?: number): void {
    const wentBack = answeredUs < askedUs || askedUs < (this.#readings.at(-1)?.answeredUs ?? 0);
    // Readings must be in the order of their times. Or many ports have come and gone.
    if (wentBack || this.#tracks.size > 2 * MAX_SWITCH_PORTS) {
      this.#tracks.clear();
      [this.#readings, this.#movedUs] = [[], Number.NEGATIVE_INFINITY];
    }
    if (answeredUs < askedUs) return;
    // As of the poll before, since a refresh may come between two requests of this one.
    const quietUs = Math.max(Math.min(this.#movedUs - PIPELINE_US, askedUs - QUIET_US), askedUs - MAX_REFRESH_US);
    const tracks = [...ports].map(([port, sample]) => this.#follow(port, { ...sample, askedUs }));
    const rows = new Float64Array(this.#tracks.size * ROW).fill(Number.NaN);
    for (const { slot, run, movedUs, totals } of tracks) {
      const earliestUs = refreshUs === undefined ? Math.max(movedUs - PIPELINE_US, quietUs) : askedUs - refreshUs;
      rows.set([run, earliestUs, ...totals], slot * ROW);
      this.#movedUs = Math.max(this.#movedUs, movedUs);
    }
    this.#readings.push({ askedUs, answeredUs, rows });
  }

  /** Forgets what is before `oldestUs`. Beyond `bytes`, old readings are thinned, which only widens their spans. */
  trim(oldestUs: number, bytes: number): void {
    const readings = this.#readings;
    while ((readings[1]?.answeredUs ?? oldestUs) < oldestUs) readings.shift();
    const most = Math.min(MAX_READINGS, Math.max(MIN_READINGS, bytes / (8 * ROW * this.#tracks.size)));
    const timeOf = (index: number): number => (readings.at(index) as Reading).askedUs;
    const gapForAge = (index: number): number =>
      (timeOf(index + 1) - timeOf(index - 1)) / (timeOf(-1) - timeOf(index) + 1);
    while (readings.length > most) {
      let least = 1;
      for (let index = 2; index < readings.length - 1; index++) if (gapForAge(index) < gapForAge(least)) least = index;
      readings.splice(least, 1);
    }
  }

  around(port: string, startUs: number, endUs: number): Outcome {
    const slot = this.#tracks.get(port)?.slot;
    if (slot === undefined) return "not-before";
    const cell = ({ rows }: Reading, column: number): number => rows[slot * ROW + column] ?? Number.NaN;
    const before = this.#readings.findLast((one) => one.answeredUs <= startUs && !Number.isNaN(cell(one, 0)));
    if (!before) return "not-before";
    const after = this.#readings.find((one) => cell(one, 1) >= endUs);
    if (!after) return "not-yet";
    if (cell(before, 0) !== cell(after, 0)) return "reset";
    const rises = COUNT_NAMES.map((name, index) => {
      const rise = cell(after, 2 + index) - cell(before, 2 + index);
      return [name, Number.isNaN(rise) ? null : rise];
    });
    return { ...(Object.fromEntries(rises) as Counts), fromUs: cell(before, 1), toUs: after.answeredUs };
  }

  #follow(port: string, sample: Track["last"]): Track {
    const known = this.#tracks.get(port);
    const rises = known && risesOf(known, sample);
    const track: Track = {
      slot: known?.slot ?? this.#tracks.size,
      last: sample,
      run: (known?.run ?? 0) + (rises ? 0 : 1),
      totals: COUNT_NAMES.map((name, index) =>
        sample.values[name] === undefined ? Number.NaN : rises ? (known.totals[index] ?? 0) + (rises[index] ?? 0) : 0,
      ),
      movedUs: rises?.some(Boolean) && known ? known.last.askedUs : (known?.movedUs ?? Number.NEGATIVE_INFINITY),
      fellFrom: {},
    };
    for (const name of COUNT_NAMES) {
      const [was = 0n, is = 0n] = [known?.last.values[name], sample.values[name]];
      track.fellFrom[name] = is === was ? known?.fellFrom[name] : is < was && !rises ? was : undefined;
    }
    this.#tracks.set(port, track);
    return track;
  }
}

/** By how much each counter rose, or undefined where any of them may have started anew. */
function risesOf({ last, fellFrom }: Track, sample: Track["last"]): number[] | undefined {
  if (last.epoch !== sample.epoch) return undefined;
  const [wasUp, isUp] = [last.uptimeTicks, sample.uptimeTicks];
  if (wasUp !== undefined && isUp !== undefined && hasRestarted(wasUp, isUp, sample.askedUs - last.askedUs)) {
    return undefined;
  }
  const rises = COUNT_NAMES.map((name) => {
    const [was, is] = [last.values[name], sample.values[name]];
    if (was === undefined || is === undefined) return was === is ? 0 : undefined;
    // Some switches answer 0 while a line card restarts, and then the old value again.
    if (is > was && is >= (fellFrom[name] ?? is + 1n)) return undefined;
    if (name === "outBytes") return is < was || (was === 0n && is > 0n) ? undefined : Number(is - was);
    const rise = BigInt.asUintN(32, is - was);
    return rise < (is < was ? MAX_WRAPPED : MAX_RISE_32) ? Number(rise) : undefined;
  });
  return rises.every((rise) => rise !== undefined) ? rises : undefined;
}
