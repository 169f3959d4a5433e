import { sleep } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { Services } from "../services.ts";
import type { Replica } from "./replica.ts";
import { expire, saveSnapshot } from "./snapshots.ts";
import type { Writer } from "./writer.ts";

export const EVENTS_PER_SNAPSHOT = 5000;
const PERIOD_MS = 3_600_000;
const RETRY_MS = 10_000;

/** Stores the leader's state now and then, so that a start has little to replay and the log's start can expire. */
export class Snapshotter {
  readonly #services: Services;
  readonly #replica: Replica;
  readonly #writer: Writer;
  #busy = false;
  #takenAtMs: number;

  constructor(services: Services, replica: Replica, writer: Writer) {
    this.#services = services;
    this.#replica = replica;
    this.#writer = writer;
    this.#takenAtMs = services.clock.monotonicMs();
  }

  /** Call only while all of the state is in the log. */
  act(): void {
    const { clock, eventsPerSnapshot = EVENTS_PER_SNAPSHOT } = this.#services;
    const events = this.#replica.eventsSinceSnapshot;
    // One event is the last snapshot's own.
    const old = events > 1 && clock.monotonicMs() - this.#takenAtMs > PERIOD_MS;
    if (!this.#busy && (events >= eventsPerSnapshot || old)) void this.#take();
  }

  async #take(): Promise<void> {
    const { store, clock, config, log } = this.#services;
    const replica = this.#replica;
    const covered = replica.eventsSinceSnapshot;
    this.#busy = true;
    try {
      const snapshot = await saveSnapshot(store.snapshots, replica.state, replica.seq);
      await this.#writer.submit(({ emit }) => {
        replica.snapshot = snapshot;
        emit({ type: "log.snapshotted" });
      });
      replica.eventsSinceSnapshot -= covered;
      this.#takenAtMs = clock.monotonicMs();
      await expire(store, snapshot, clock.nowUs() - config().retention.events);
    } catch (error) {
      if (this.#writer.closed) return;
      log.warn({ error: messageOf(error) }, "cannot store a snapshot; retrying");
      await sleep(clock, RETRY_MS);
    }
    this.#busy = false;
  }
}
