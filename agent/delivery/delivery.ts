import type { Cancel } from "../../base/clock.ts";
import { jittered } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { AgentDeps } from "../deps.ts";

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;
/** No longer wait outlasts a confirmation, so that a backlog is soon through once an outage is over. */
const LONG_RETRY_MS = 16_000;
/** A backlog goes out this many at a time, and each confirmation releases one more. */
const BATCH = 8;

type DeliveryDeps = Pick<AgentDeps, "bus" | "clock" | "random" | "spool" | "log">;

/** Publishes what a spool holds until each is confirmed. */
export class Delivery {
  /** Least recently sent first, so that a set which is never confirmed holds up no other. */
  private readonly pending = new Set<string>();
  private owed = new Set<string>();
  private burst = { sinceMs: Number.NEGATIVE_INFINITY, sent: 0 };
  private stopped = false;
  private retryMs = FIRST_RETRY_MS;
  private cancel: Cancel = () => {};
  private readonly deps: DeliveryDeps;
  private readonly subject: string;
  private readonly onLost: (captureId: string) => void;

  constructor(deps: DeliveryDeps, subject: string, onLost: (captureId: string) => void) {
    this.deps = deps;
    this.subject = subject;
    this.onLost = onLost;
  }

  /** It goes out at once, whatever waits before it. The backoff stays as it is: only a confirmation shows progress. */
  add(captureId: string): void {
    const { clock } = this.deps;
    const first = this.pending.size === 0;
    if (clock.monotonicMs() - this.burst.sinceMs >= FIRST_RETRY_MS)
      this.burst = { sinceMs: clock.monotonicMs(), sent: 0 };
    this.pending.add(captureId);
    // A whole spool is added at a start.
    if (first || this.burst.sent < BATCH) {
      this.burst.sent++;
      this.send(captureId);
      // The next round may be a minute away, too late for a report.
      if (!first && this.retryMs > FIRST_RETRY_MS) {
        clock.after(FIRST_RETRY_MS, () => !this.stopped && this.pending.has(captureId) && this.send(captureId));
      }
    } else this.owed.add(captureId);
    if (!first) return;
    this.retryMs = FIRST_RETRY_MS;
    this.schedule();
  }

  remove(captureId: string): void {
    this.pending.delete(captureId);
    this.owed.delete(captureId);
    if (this.pending.size === 0) this.cancel();
  }

  /** The coordinator is taking sets, so the next of a backlog need not wait. */
  onConfirmed(): void {
    this.sendNext();
    if (this.retryMs <= LONG_RETRY_MS) return;
    this.retryMs = FIRST_RETRY_MS;
    this.schedule();
  }

  /** A coordinator has just spoken. */
  flush(): void {
    this.retryMs = FIRST_RETRY_MS;
    this.round();
  }

  stop(): void {
    this.stopped = true;
    this.cancel();
  }

  private sendNext(): void {
    for (const captureId of this.owed) if (this.send(captureId)) return;
  }

  private round(): void {
    this.owed = new Set(this.pending);
    for (let sent = 0; sent < BATCH; sent++) this.sendNext();
    this.schedule();
  }

  private schedule(): void {
    this.cancel();
    if (this.pending.size === 0) return;
    this.cancel = this.deps.clock.after(jittered(this.retryMs, this.deps.random), () => {
      this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
      this.round();
    });
  }

  private send(captureId: string): boolean {
    this.owed.delete(captureId);
    this.pending.delete(captureId);
    let bytes: Uint8Array | null;
    try {
      bytes = this.deps.spool.get(captureId);
    } catch (error) {
      this.deps.log.warn({ captureId, error: messageOf(error) }, "cannot read the spool; trying again later");
      this.pending.add(captureId);
      return true;
    }
    if (!bytes) {
      this.onLost(captureId);
      return false;
    }
    this.pending.add(captureId);
    this.deps.bus.publish(this.subject, bytes);
    return true;
  }
}
