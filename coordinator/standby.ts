import { sleep } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { NoAnswerError } from "../transport/bus.ts";
import { pingOf, type Trouble } from "./handover.ts";
import { fold, loadReplica, type Replica } from "./log/replica.ts";
import type { Services } from "./services.ts";

const PING_PERIOD_MS = 500;
const PING_TIMEOUT_MS = 800;
/** With the pause before the first, about 3 s for a leader that hangs. One that died has no subscription left. */
const MISSES_ALLOWED = 3;
const CATCH_UP_POLL_MS = 10;
const CATCH_UP_POLLS = 300;

/**
 * Follows the log until no leader answers and the replica has caught up, and resolves to the replica; or to null once
 * `stopped`. A wrong guess costs only a change of leader, because the log fences the old one.
 */
export async function standBy(
  services: Services,
  stopped: () => boolean,
  onStandby: () => void,
  trouble: Trouble = () => null,
): Promise<Replica | null> {
  const { store, clock, log, random } = services;
  const replica = await loadReplica(services);
  let failure: unknown;
  const unfollow = store.log.follow(replica.seq + 1, async (stored) => {
    if (failure) return;
    const overtaken = stored.seq > replica.seq + 1 && (await store.log.bounds()).first > replica.seq + 1;
    try {
      if (overtaken) throw new Error("The log expired ahead of this coordinator");
      // The wait above may have outlasted the standby.
      if (!failure) fold(services, replica, stored);
    } catch (error) {
      failure = error;
    }
  });
  /** NATS may lose its store, and the leader start a new log, between two pings. */
  async function checkLength(): Promise<void> {
    const { seq } = replica;
    const bounds = await store.log.bounds().catch(() => null);
    if (bounds && bounds.last < seq) failure ??= new Error("The log is shorter than it was");
  }
  try {
    let misses = 0;
    while (!stopped()) {
      if (failure) throw failure;
      const answer = await ping(services, trouble);
      misses = answer === "alive" ? 0 : answer === "timeout" ? misses + 1 : MISSES_ALLOWED;
      if (answer === "alive") {
        onStandby();
        void checkLength();
        await sleep(clock, PING_PERIOD_MS * (0.75 + random() / 2));
      }
      if (misses < MISSES_ALLOWED) continue;
      const bounds = await store.log.bounds().catch((error: unknown) => {
        log.debug({ error: messageOf(error) }, "cannot reach the log");
      });
      if (!bounds) await sleep(clock, PING_PERIOD_MS);
      else if (bounds.last < replica.seq) throw new Error("The log is shorter than it was");
      else {
        for (let polls = 0; replica.seq < bounds.last && polls < CATCH_UP_POLLS && !failure; polls++) {
          await sleep(clock, CATCH_UP_POLL_MS);
        }
        // A rival may have just won the same race.
        const rival = answer !== "timeout" && (await ping(services, trouble)) === "alive";
        if (replica.seq >= bounds.last && !rival && !failure) return replica;
      }
    }
    return null;
  } finally {
    failure ??= new Error("No longer following");
    unfollow();
  }
}

function ping({ bus }: Services, trouble: Trouble): Promise<"alive" | NoAnswerError["kind"]> {
  return bus
    .request(SUBJECTS.leader, pingOf(trouble), PING_TIMEOUT_MS, () => true)
    .then(
      () => "alive",
      (error: unknown) => (error instanceof NoAnswerError ? error.kind : "timeout"),
    );
}
