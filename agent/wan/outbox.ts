// Periods, from their end until the coordinator confirms them.
import { parse } from "node:path";
import { decodeJson } from "../../base/json.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { encodePeriod, LedgerPeriod } from "../../events/wan/period.ts";
import { Delivery } from "../delivery/delivery.ts";
import { openSpool, type SpoolLimits } from "../delivery/spool.ts";
import type { AgentDeps, Spool } from "../deps.ts";
import { listFolder } from "../host/files.ts";
import type { CountedPeriod } from "./counting.ts";

/** A week of 10 s periods. */
const LIMITS: SpoolLimits = { sets: 60_480, bytes: 256_000_000, memoryBytes: 8_000_000 };
const FORMAT = { extension: ".json", check: (bytes: Uint8Array): unknown => decodeJson(LedgerPeriod, bytes) };
/** A period's id in the spool is its start and end, so ids sort by time. */
const ID = /^(\d+)-(\d+)$/;

export type OutboxDeps = Pick<AgentDeps, "host" | "rack" | "bus" | "clock" | "random" | "log">;

export class Outbox {
  /** Where the latest period ended, be it of an earlier run. */
  lastEndUs = 0;
  private readonly deps: OutboxDeps;
  private readonly spool: Spool;
  private readonly delivery: Delivery;
  /** By start, oldest first. */
  private readonly ids = new Map<number, string>();

  constructor(deps: OutboxDeps, folder: string, limits: SpoolLimits = LIMITS) {
    this.deps = deps;
    this.spool = openSpool(folder, deps.log, limits, FORMAT);
    this.delivery = new Delivery({ ...deps, spool: this.spool }, SUBJECTS.ledger(deps.host), (id) => this.lose(id));
    // The spool leaves a mark for each of the last periods that were confirmed.
    for (const file of listFolder(folder)) {
      this.lastEndUs = Math.max(this.lastEndUs, Number(ID.exec(parse(file).name)?.[2] ?? 0));
    }
    for (const id of this.spool.ids()) this.track(id);
  }

  async add(period: CountedPeriod): Promise<void> {
    const { host, rack } = this.deps;
    const id = [period.startUs, period.endUs].map((timeUs) => `${timeUs}`.padStart(16, "0")).join("-");
    this.lastEndUs = period.endUs;
    await this.spool.put(id, encodePeriod({ version: 1, host, rack, ...period }));
    this.track(id);
  }

  confirm(startUs: number): void {
    const id = this.ids.get(startUs);
    if (id === undefined) return;
    this.forget(id);
    this.delivery.sendNext();
  }

  /** A coordinator has just spoken. */
  flush(): void {
    this.delivery.flush();
  }

  stop(): void {
    this.delivery.stop();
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
