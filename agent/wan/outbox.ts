// Periods, from their end until the coordinator confirms them.
//
// A period that lies in the future was dated by a clock that has since been set back, or else it is the clock that is
// wrong now. So it is set aside, and time tells: it is sent once the clock has passed it, and dropped if the host counts
// that same time again. A clock that is set back also counts time that the coordinator already has: such a period says
// so, or it would be taken for a repeat.
import { parse } from "node:path";
import { SUBJECTS } from "../../events/subjects.ts";
import { encodePeriod, MAX_AHEAD_US, ROLLUP_US, readPeriod } from "../../events/wan/period.ts";
import { Delivery } from "../delivery/delivery.ts";
import { type Disk, systemDisk } from "../delivery/disk.ts";
import { openSpool, type SpoolLimits } from "../delivery/spool.ts";
import type { AgentDeps, Spool } from "../deps.ts";
import type { CountedPeriod } from "./counting.ts";
import type { Span } from "./periods.ts";

/** A week of 10 s periods. */
const LIMITS: SpoolLimits = { sets: 60_480, bytes: 256_000_000, memoryBytes: 8_000_000 };
const FORMAT = { extensions: /^\.json$/, extensionOf: (): string => ".json", check: readPeriod };
/** A period's id in the spool is its start and end, so ids sort by time. */
const ID = /^(\d+)-(\d+)$/;

export type OutboxDeps = Pick<AgentDeps, "host" | "rack" | "bus" | "clock" | "random" | "log"> & { disk?: Disk };

export class Outbox {
  /** Where the latest period ended, be it of an earlier run. */
  lastEndUs = 0;
  /** No period that has left the spool ended later. */
  private confirmedUs = 0;
  private readonly deps: OutboxDeps;
  private readonly spool: Spool;
  private readonly delivery: Delivery;
  /** By start, oldest first. */
  private readonly ids = new Map<number, string>();
  private readonly aside = new Map<string, Span>();

  constructor(deps: OutboxDeps, folder: string, limits: SpoolLimits = LIMITS) {
    this.deps = deps;
    const { disk = systemDisk } = deps;
    this.spool = openSpool(folder, deps.log, limits, FORMAT, disk);
    this.delivery = new Delivery({ ...deps, spool: this.spool }, SUBJECTS.ledger(deps.host), (id) => this.lose(id));
    const ids = this.spool.ids();
    const limitUs = deps.clock.nowUs() + MAX_AHEAD_US;
    this.setAside(ids.filter((id) => spanOf(id).endUs > limitUs));
    // The spool leaves a mark for each of the last periods that were confirmed.
    for (const file of disk.list(folder)) {
      const { endUs } = spanOf(parse(file).name);
      if (this.spool.wasRemoved(parse(file).name)) this.confirmedUs = Math.max(this.confirmedUs, endUs);
      if (endUs <= limitUs) this.lastEndUs = Math.max(this.lastEndUs, endUs);
    }
    // Behind what a coordinator has confirmed, it is the clock that is likelier to be wrong.
    if (this.confirmedUs > limitUs) this.lastEndUs = Math.max(this.confirmedUs, spanOf(ids.at(-1) ?? "").endUs);
    for (const id of ids) if (!this.aside.has(id)) this.track(id);
  }

  async add(period: CountedPeriod): Promise<void> {
    const { host, rack, log } = this.deps;
    const id = [period.startUs, period.endUs].map((timeUs) => `${timeUs}`.padStart(16, "0")).join("-");
    if (period.startUs < this.lastEndUs)
      this.setAside([...this.ids.values()].filter((one) => spanOf(one).endUs > period.startUs));
    this.lastEndUs = period.endUs;
    for (const [other, { startUs, endUs }] of this.aside) {
      if (startUs >= period.endUs || endUs <= period.startUs) continue;
      log.warn({ start: new Date(startUs / 1000) }, "dropped a ledger period that a wrong clock had dated");
      this.aside.delete(other);
      // The new period takes its file.
      if (other !== id) this.spool.remove(other);
    }
    this.release(period.startUs);
    const recounted = period.startUs < this.confirmedUs || undefined;
    await this.spool.put(id, encodePeriod({ version: 1, host, rack, ...period, recounted }));
    this.track(id);
  }

  confirm(startUs: number): void {
    const id = this.ids.get(startUs);
    if (id === undefined) return;
    this.confirmedUs = Math.max(this.confirmedUs, spanOf(id).endUs);
    this.forget(id);
    this.delivery.onConfirmed();
  }

  /** A coordinator has just spoken. */
  flush(): void {
    // The open period may yet cover the last few minutes.
    this.release(this.deps.clock.nowUs() - ROLLUP_US);
    this.delivery.flush();
  }

  stop(): void {
    this.delivery.stop();
  }

  private setAside(ids: string[]): void {
    if (ids.length === 0) return;
    for (const id of ids) {
      this.aside.set(id, spanOf(id));
      this.ids.delete(spanOf(id).startUs);
      this.delivery.remove(id);
    }
    const until = new Date(spanOf(ids.at(-1) ?? "").endUs / 1000);
    const remedy = "Check this host's clock. If it is right now, the time when it was ahead will show as a gap.";
    this.deps.log.warn({ periods: ids.length, until, remedy }, "set aside ledger periods that lie in the future");
  }

  private release(untilUs: number): void {
    for (const [id, { endUs }] of this.aside) if (endUs <= untilUs && this.aside.delete(id)) this.track(id);
  }

  private track(id: string): void {
    this.ids.set(Number.parseInt(id, 10), id);
    this.delivery.add(id);
  }

  private lose(id: string): void {
    const start = new Date(Number.parseInt(id, 10) / 1000);
    this.deps.log.warn({ start }, "a ledger period left the spool unconfirmed, and will show as a gap");
    this.forget(id);
  }

  private forget(id: string): void {
    this.ids.delete(Number.parseInt(id, 10));
    this.delivery.remove(id);
    this.spool.remove(id);
  }
}

function spanOf(id: string): Span {
  const [, start = 0, end = 0] = ID.exec(id) ?? [];
  return { startUs: Number(start), endUs: Number(end) };
}
