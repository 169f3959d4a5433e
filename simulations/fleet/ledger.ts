// The ledger in a simulated fleet: the real counting, outbox, intake and writer, between stand-ins for the kernel and
// for the read model.
import type { AgentDeps } from "../../agent/deps.ts";
import { type CountedPeriod, Counting } from "../../agent/wan/counting.ts";
import { Outbox } from "../../agent/wan/outbox.ts";
import { sleep } from "../../base/clock.ts";
import type { LedgerReading, Sampler } from "../../bpf/types.ts";
import type { Duty } from "../../coordinator/leader/lead.ts";
import { type Dependencies, newStats } from "../../coordinator/services.ts";
import { takePeriods } from "../../coordinator/wan/intake.ts";
import { type Entries, packBatch, readBatch, type Skipped } from "../../coordinator/wan/records.ts";
import { WanWriter, type WriterDeps } from "../../coordinator/wan/writer.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { bytesOf, type LedgerPeriod } from "../../events/wan/period.ts";
import type { VirtualDisk } from "./disk.ts";
import type { Counted } from "./observations.ts";
import { EPOCH_US, type Process } from "./process.ts";
import type { VirtualStream } from "./streams.ts";

const PERIOD_US = 3_000_000;
const FOLDER = "ledger";
const HOUR_US = 3_600_000_000;
/** The most that a clock is stepped. */
export const MAX_STEP_HOURS = 3;
/** Of each hour of the past, as much as a clock that is set back can reach in a run. */
const PAST_PERIODS = 13;

/** A run's first two batches: what was stored before it, and rolled up or not. */
const [ROLLED_SEQ, PAST_BATCHES] = [1, 2];

/** Gives the hosts a past, so that a clock which is set back counts time that the ledger already has. */
export function storePast(records: VirtualStream, hosts: string[]): void {
  const hour = (hoursAgo: number): LedgerPeriod[] =>
    hosts.flatMap((host) =>
      Array.from({ length: PAST_PERIODS }, (_, index) => {
        const startUs = EPOCH_US - hoursAgo * HOUR_US + index * PERIOD_US;
        const span = { startUs, endUs: startUs + PERIOD_US };
        return { version: 1, host, rack: "past", site: "here", ...span, rows: [], ports: [], candidates: [] };
      }),
    );
  for (const periods of [hour(MAX_STEP_HOURS), [...hour(2), ...hour(1)]]) {
    const batch = packBatch({ periods, claims: [], readings: [] }, EPOCH_US, { horizonUs: EPOCH_US });
    records.store(SUBJECTS.wanRecords, batch);
  }
}

/** The periods that the run has stored. */
export function storedPeriods(records: VirtualStream): LedgerPeriod[] {
  return records.archive.slice(PAST_BATCHES).flatMap(({ data }) => readBatch(data).periods);
}

/** Counts random bytes until its process dies, and notes in `counted` what becomes of each period. */
export function countOnHost(deps: AgentDeps, process: Process, counted: Counted[]): NonNullable<AgentDeps["ledger"]> {
  const { host, clock, log, random } = deps;
  const { disk } = process.machine;
  if (disk.list(FOLDER).length === 0) markPast(disk);
  const outbox = new Outbox({ ...deps, disk }, FOLDER);
  const drain = (): LedgerReading => {
    const egressBytes = Math.ceil(random() * 1e9);
    return {
      owners: [],
      ports: [{ site: "there", ingressBytes: 0, egressBytes, ingressPackets: 0, egressPackets: 1 }],
    };
  };
  const kernel = { drain, expectRelays() {}, keepLedger() {} } as Partial<Sampler> as Sampler;
  async function emit(period: CountedPeriod): Promise<void> {
    const { startUs, endUs } = period;
    const atMs = clock.monotonicMs();
    const aheadUs = endUs - EPOCH_US - atMs * 1000;
    const own = { host, startUs, bytes: bytesOf(period), atMs, aheadUs, confirmed: false, diedInMemory: false };
    if (disk.state !== "well") process.onKill(() => Object.assign(own, { diedInMemory: true }));
    counted.push(own);
    await outbox.add(period);
  }
  const plan = { site: "here", periodUs: PERIOD_US };
  new Counting({ clock, log, kernel, cgroupRoot: null, namer: null }, plan, outbox.lastEndUs, emit);
  return {
    configure: () => outbox.flush(),
    confirm(startUs) {
      const period = counted.findLast((one) => one.host === host && one.startUs === startUs);
      if (period) period.confirmed = true;
      outbox.confirm(startUs);
    },
  };
}

/** The mark that the last period before the run has left in the spool. */
function markPast(disk: VirtualDisk): void {
  void disk.write(`${FOLDER}/${EPOCH_US - 2 * PERIOD_US}-${EPOCH_US - PERIOD_US}.done`, new Uint8Array());
}

export interface LedgerStreams {
  records: VirtualStream;
  rollups: VirtualStream;
}

export function keepOnLeader(
  dependencies: Dependencies,
  process: Process,
  streams: LedgerStreams,
  wire: (deps: WriterDeps) => WriterDeps,
): Duty {
  const { clock, log } = dependencies;
  const [records, rollups] = [streams.records.client(process), streams.rollups.client(process)];
  async function findStored({ periods }: Entries): Promise<Skipped> {
    const { last } = await records.bounds();
    // The read model cannot catch up on a disk that takes nothing.
    while (process.machine.disk.state !== "well") await sleep(clock, 500);
    return repeatsAmong(periods, streams.records, last);
  }
  return () => {
    const writer = new WanWriter(wire({ records, rollups, findStored, clock, log }));
    const stop = takePeriods({ ...dependencies, stats: newStats() }, writer, () => undefined);
    return () => {
      writer.stop();
      stop();
    };
  };
}

const unpacked = new WeakMap<Uint8Array, LedgerPeriod[]>();

/** What coordinator/wan/repeats.ts asks of the read model. */
function repeatsAmong(periods: LedgerPeriod[], { archive }: VirtualStream, lastSeq: number): Skipped {
  const batches = archive.slice(0, lastSeq).map(({ data }) => {
    const stored = unpacked.get(data) ?? readBatch(data).periods;
    unpacked.set(data, stored);
    return stored;
  });
  const [rolled, recent] = [batches.slice(0, ROLLED_SEQ).flat(), batches.slice(ROLLED_SEQ).flat()];
  const skipped: Skipped = new Map();
  for (const period of periods) {
    const { host, startUs, recounted } = period;
    const repeats =
      (!recounted && rolled.some((one) => one.host === host && one.startUs <= startUs && startUs < one.endUs)) ||
      recent.some((one) => one.host === host && one.startUs === startUs && bytesOf(one) === bytesOf(period));
    if (repeats) skipped.set(period, "duplicate");
    recent.push(period);
  }
  return skipped;
}
