// One stretch of counting: the kernel's programs are attached from its start to its end.

import type { Cancel, Clock } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import type { LedgerReading, Sampler } from "../../bpf/types.ts";
import type { LedgerPeriod } from "../../events/wan/period.ts";
import { NfsReadings, type TimedCharges } from "../nfs/readings.ts";
import { monotonicUs } from "../nfs/requests.ts";
import type { NfsWatch } from "../nfs/watch.ts";
import type { TaskNamer } from "../tasks/namer.ts";
import { Attribution } from "./attribution.ts";
import { Book, type Charge } from "./book.ts";
import { nextMultiple, Periods, type Span } from "./periods.ts";
import { isRelayRunning } from "./relays.ts";

/** A process's script and a socket's holder can be read only while they live, so readings are frequent. */
const READ_EVERY_MS = 250;
/** sshd is about to hand its socket to a user, whose copy may be over in a moment. */
const EAGER = { program: /^sshd/, everyMs: 25, forMs: 1000 };
/** While this many readings wait for their names, the counts stay in the kernel. */
const MAX_WAITING = 16;

export interface CountingDeps {
  /** Its `nowUs` is UTC as well as this host knows it. */
  clock: Clock;
  log: Logger;
  kernel: Sampler;
  /** Both are null without cgroup v2, where only the ports are counted. */
  cgroupRoot: string | null;
  namer: TaskNamer | null;
  nfs?: NfsWatch;
}

export interface Plan {
  /** This host's own. */
  site: string;
  periodUs: number;
}

export type CountedPeriod = Omit<LedgerPeriod, "version" | "host" | "rack">;

interface Named extends TimedCharges {
  book(charges: Charge[]): Promise<void>;
}

export class Counting {
  private readonly deps: CountingDeps;
  private readonly emit: (period: CountedPeriod) => Promise<void>;
  private readonly attribution: Attribution | null;
  private readonly periods: Periods;
  private readonly nfs: NfsReadings<Named> | undefined;
  private plan: Plan;
  private book = new Book();
  private readMs: number;
  private drainedUs = monotonicUs();
  private eagerUntilMs = 0;
  private waiting = 0;
  private stopped = false;
  /** Readings are named and booked one after another. */
  private work: Promise<void> = Promise.resolve();
  private cancel: Cancel = () => {};

  /** Throws KernelError, with nothing left attached. */
  constructor(deps: CountingDeps, plan: Plan, lastEndUs: number, emit: (period: CountedPeriod) => Promise<void>) {
    const { kernel, cgroupRoot } = deps;
    // Until the search has shown that there is none.
    kernel.expectRelays(cgroupRoot !== null);
    kernel.keepLedger(true);
    if (cgroupRoot !== null) {
      this.enqueue(async () => {
        if (!(await isRelayRunning(cgroupRoot)) && !this.stopped) kernel.expectRelays(false);
      });
    }
    this.deps = deps;
    this.plan = plan;
    this.emit = emit;
    this.attribution = deps.cgroupRoot === null ? null : new Attribution(deps.cgroupRoot);
    const { attribution } = this;
    if (attribution && deps.nfs) {
      this.nfs = new NfsReadings(deps.nfs, (cause) => {
        if (cause.uid !== null) deps.namer?.expectUser(cause.uid);
        return attribution.payerOf(cause);
      });
    }
    this.periods = new Periods(deps.clock.nowUs(), lastEndUs);
    this.readMs = deps.clock.monotonicMs();
    this.schedule();
  }

  /** Call before the kernel learns of the host's new site. */
  moveTo(site: string): void {
    if (site !== this.plan.site) this.closePeriod();
    this.plan = { ...this.plan, site };
  }

  setPeriod(periodUs: number): void {
    this.plan = { ...this.plan, periodUs };
  }

  /** Detaches at once, and resolves when the last period is spooled. */
  stop(): Promise<void> {
    this.stopped = true;
    this.cancel();
    try {
      this.closePeriod();
    } finally {
      this.enqueue(async () => this.nfs?.close());
      this.deps.kernel.keepLedger(false);
    }
    return this.work;
  }

  private schedule(): void {
    const { clock, log } = this.deps;
    const nowUs = clock.nowUs();
    const everyMs = clock.monotonicMs() < this.eagerUntilMs ? EAGER.everyMs : READ_EVERY_MS;
    const untilEndMs = Math.ceil((nextMultiple(nowUs, this.plan.periodUs) - nowUs) / 1000);
    this.cancel();
    this.cancel = clock.after(Math.min(everyMs, untilEndMs), () => {
      this.schedule();
      try {
        if (this.waiting < MAX_WAITING) this.read();
      } catch (error) {
        log.error({ error: messageOf(error) }, "cannot read the ledger's counts");
      }
    });
  }

  private read(last = false): void {
    const { clock } = this.deps;
    const { site, periodUs } = this.plan;
    const [nowUs, nowMs] = [clock.nowUs(), clock.monotonicMs()];
    // The counts are cut at some moment of the drain, so this span holds all of their time.
    const fromUs = this.drainedUs;
    this.drainedUs = monotonicUs();
    const reading = this.deps.kernel.drain();
    const toUs = monotonicUs();
    const elapsedUs = (nowMs - this.readMs) * 1000;
    this.readMs = nowMs;
    this.enqueue(async () => {
      const charges = await this.charge(reading);
      const byKernel = charges.some(({ owner }) => owner.kind === "kernel");
      const candidates = byKernel ? ((await this.attribution?.candidates()) ?? []) : [];
      const book = async (shared: Charge[]): Promise<void> => {
        for (const slice of this.periods.advance(nowUs, elapsedUs, periodUs)) {
          this.book.add(shared, reading.ports, slice);
          this.book.addCandidates(candidates);
          if (slice.closes) await this.closeBook(site, slice.closes);
        }
      };
      const named = { fromUs, toUs, charges, book };
      for (const ready of (await this.nfs?.pass(named, last)) ?? [named]) await ready.book(ready.charges);
    });
  }

  private async charge(reading: LedgerReading): Promise<Charge[]> {
    const charges = (await this.attribution?.charge(reading.owners)) ?? [];
    for (const [at, { owner, program }] of charges.entries()) {
      if (owner.kind !== "cgroup") continue;
      this.deps.namer?.expectUser(owner.uid);
      const counted = reading.owners[at]?.owner;
      const loggingIn = counted?.kind === "socket" && !counted.socket?.weight;
      if (loggingIn && owner.uid === 0 && EAGER.program.test(program)) this.hurry();
    }
    return charges;
  }

  private hurry(): void {
    const nowMs = this.deps.clock.monotonicMs();
    const wasEager = nowMs < this.eagerUntilMs;
    this.eagerUntilMs = nowMs + EAGER.forMs;
    if (!wasEager && !this.stopped) this.schedule();
  }

  private closePeriod(): void {
    const { site } = this.plan;
    this.read(true);
    this.enqueue(() => this.closeBook(site, this.periods.cut()));
  }

  private closeBook(site: string, span: Span): Promise<void> {
    const { book } = this;
    this.book = new Book();
    return this.emit({ site, ...span, ...book.close((owners) => this.deps.namer?.name(owners) ?? []) });
  }

  private enqueue(step: () => Promise<void>): void {
    this.waiting++;
    this.work = this.work
      .then(step)
      .catch((error) => this.deps.log.error({ error: messageOf(error) }, "lost a reading of the ledger"))
      .then(() => void this.waiting--);
  }
}
