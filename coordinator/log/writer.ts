import { sleep } from "../../base/clock.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import { quick } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { formatOfEvent, LogEvent } from "../../events/log/log.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { apply, type LogState } from "../../state-machines/log-state.ts";
import { fencedAppend } from "../../transport/fenced-append.ts";
import { ConflictError } from "../../transport/store.ts";
import type { Services } from "../services.ts";
import type { Replica } from "./replica.ts";

const BATCH_BYTES = 128 * 1024;
const MAX_EVENT_BYTES = LIMITS.messageBytes - 2 * BATCH_BYTES;
const MAX_WAITING = 50_000;
const RETRY_MS = 200;

/** One log entry in the making. An emitted event changes `state` at once, so later decisions see it. */
export interface Transaction {
  readonly state: LogState;
  readonly nowUs: number;
  /** The entry has no room for more work that could wait. */
  readonly full: boolean;
  emit(event: LogEvent): void;
}

export interface WriterHooks {
  /** Runs after the waiting commands in each turn, for whatever the state and the time now call for. */
  plan(transaction: Transaction): void;
  /** Runs after each turn, when all of the state is in the log: the only place for effects. */
  act(appendMs: number | null): void;
}

interface Waiting {
  run(transaction: Transaction): () => void;
  reject(error: unknown): void;
}

/**
 * The log's only writer. Commands wait while an append is in flight, and go into the next entry together. Each append
 * names the sequence that it follows, so once anyone else has written, this writer ends and its state is dropped.
 */
export class Writer {
  /** Resolves when this writer is deposed or closed. */
  readonly ended: Promise<void>;
  readonly #services: Services;
  readonly #replica: Replica;
  readonly #hooks: WriterHooks;
  readonly #waiting: Waiting[] = [];
  #end = (): void => {};
  #closed = false;
  #turning = false;
  #turnWanted = false;
  #look = Promise.resolve();
  #nextLook: Promise<void> | null = null;

  constructor(services: Services, replica: Replica, hooks: WriterHooks) {
    this.#services = services;
    this.#replica = replica;
    this.#hooks = hooks;
    this.ended = new Promise((resolve) => {
      this.#end = resolve;
    });
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** Resolves once the command's events, and all that it saw, are in the log. A command throws before it emits. */
  submit<T>(command: (transaction: Transaction) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#closed) return reject(notLeader());
      if (this.#waiting.length >= MAX_WAITING) {
        return reject(new RackscopeError("busy", "The coordinator cannot write its log.", "Check that NATS is well."));
      }
      const run = (transaction: Transaction): (() => void) => {
        try {
          const result = command(transaction);
          return () => resolve(result);
        } catch (error) {
          return () => reject(error);
        }
      };
      this.#waiting.push({ run, reject });
      this.wake();
    });
  }

  /** Asks for a turn, so that `plan` and `act` see the time. */
  wake(): void {
    this.#turnWanted = true;
    if (this.#turning) return;
    this.#turning = true;
    void this.#run();
  }

  /** An idle writer never meets a conflict, so it has to look. Resolves after a look that began after the call. */
  checkFence(): Promise<void> {
    this.#nextLook ??= this.#look.then(() => {
      [this.#look, this.#nextLook] = [this.#lookAtLog(), null];
      return this.#look;
    });
    return this.#nextLook;
  }

  close(): void {
    this.#closed = true;
    for (const command of this.#waiting.splice(0)) command.reject(notLeader());
    this.#end();
  }

  async #lookAtLog(): Promise<void> {
    const { store, clock } = this.#services;
    while (!this.#closed) {
      const before = this.#replica.seq;
      const bounds = await store.log.bounds().catch(() => sleep(clock, RETRY_MS));
      if (!bounds) continue;
      if (bounds.last > this.#replica.seq + (this.#turning ? 1 : 0) || bounds.last < before) this.close();
      return;
    }
  }

  async #run(): Promise<void> {
    // Lets the messages that came in one read share an entry.
    await undefined;
    try {
      while (!this.#closed && (this.#turnWanted || this.#waiting.length > 0)) await this.#turn();
    } catch (error) {
      if (!(error instanceof ConflictError)) this.#services.log.error({ err: error }, "the log's writer failed");
      this.close();
    }
    this.#turning = false;
  }

  async #turn(): Promise<void> {
    const { clock, stats } = this.#services;
    const replica = this.#replica;
    const place = { seq: replica.seq + 1, atUs: clock.nowUs() };
    const events: string[] = [];
    let bytes = 0;
    let format = 1;
    const transaction: Transaction = {
      state: replica.state,
      nowUs: place.atUs,
      get full() {
        return bytes > BATCH_BYTES;
      },
      emit(unchecked) {
        // Folding what a reader will parse keeps the live state and a replay the same.
        const event = quick(LogEvent).parse(unchecked);
        const json = JSON.stringify(event);
        const size = Buffer.byteLength(json);
        if (size > MAX_EVENT_BYTES) throw new RackscopeError("too-large", "That is too large to log.", "Ask for less.");
        apply(replica.state, event, place);
        events.push(json);
        bytes += size;
        format = Math.max(format, formatOfEvent(event));
      },
    };
    let count = 0;
    const settles: (() => void)[] = [];
    for (; count < this.#waiting.length && !transaction.full; count++) {
      const settle = this.#waiting[count]?.run(transaction);
      if (settle) settles.push(settle);
    }
    this.#hooks.plan(transaction);
    this.#turnWanted = transaction.full;
    const startMs = clock.monotonicMs();
    if (events.length > 0) await this.#append(format, place.atUs, events);
    if (this.#closed) return;
    const commands = this.#waiting.splice(0, count);
    stats.eventsLogged += events.length;
    replica.eventsSinceSnapshot += events.length;
    // With no append to prove the lead, a deposed leader would answer from old state.
    const proof = events.length > 0 || count === 0 ? Promise.resolve() : this.checkFence();
    void proof.then(() => {
      if (this.#closed && events.length === 0) for (const command of commands) command.reject(notLeader());
      else for (const settle of settles) settle();
    });
    this.#hooks.act(events.length > 0 ? clock.monotonicMs() - startMs : null);
  }

  async #append(format: number, atUs: number, events: string[]): Promise<void> {
    const { id, store, clock, log } = this.#services;
    const { seq: afterSeq, snapshot } = this.#replica;
    const head = JSON.stringify({ format, atUs, writer: id, snapshot });
    const data = Buffer.from(`${head.slice(0, -1)},"events":[${events.join(",")}]}`);
    const warn = (error: unknown): void => log.warn({ error: messageOf(error) }, "cannot append to the log; retrying");
    await fencedAppend(store.log, SUBJECTS.log, data, { afterSeq, clock, warn, stopped: () => this.#closed });
    this.#replica.seq = afterSeq + 1;
  }
}

function notLeader(): RackscopeError {
  return new RackscopeError("not-leader", "The coordinator lost the lead.", "Try again.");
}
