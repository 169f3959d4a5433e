// While the log cannot be written, a leader can answer nothing and a standby cannot be elected. A client would take that
// silence for a missing coordinator, so every coordinator tells it the real cause.
import { type Cancel, every } from "../base/clock.ts";
import { messageOf, RackscopeError } from "../base/errors.ts";
import { SUBJECTS } from "../events/subjects.ts";
import type { Room } from "../transport/room.ts";
import { refuseLate } from "../transport/rpc.ts";
import { LOG_STREAM, storeFull } from "../transport/streams.ts";
import type { Dependencies } from "./services.ts";

const LOOK_EVERY_MS = 1000;
/** Fewer are usual while NATS's servers change their own leader. */
const MISSES_ALLOWED = 3;
const REQUESTS = [SUBJECTS.control, SUBJECTS.stateQuery, SUBJECTS.reportQuery, SUBJECTS.wanQuery];

export interface LogWatch {
  /** Why the log cannot be reached, or null. */
  trouble(): string | null;
  stop: Cancel;
}

export function watchLog({ bus, clock, store }: Dependencies, room: Room): LogWatch {
  let misses = 0;
  let cause = "";
  let refusing: Cancel[] = [];

  const trouble = (): string | null =>
    misses < MISSES_ALLOWED ? null : `NATS does not serve the event log (${cause})`;

  function refusal(): RackscopeError | null {
    const unreachable = trouble();
    const remedy =
      "Check that JetStream runs, has room on its disk, and has a quorum. The request may still take effect.";
    if (unreachable) return new RackscopeError("not-ready", `${unreachable}.`, remedy);
    return room.refused().includes(LOG_STREAM) ? storeFull(LOG_STREAM) : null;
  }

  function stopRefusing(): void {
    for (const stop of refusing.splice(0)) stop();
  }

  const stopLooking = every(clock, LOOK_EVERY_MS, () => {
    store.log.bounds().then(
      () => {
        misses = 0;
      },
      (error: unknown) => {
        [misses, cause] = [misses + 1, messageOf(error)];
      },
    );
    if (!refusal()) stopRefusing();
    else if (refusing.length === 0) refusing = REQUESTS.map((subject) => refuseLate(bus, clock, subject, refusal));
  });
  return {
    trouble,
    stop() {
      stopLooking();
      stopRefusing();
    },
  };
}
