// A leader that cannot do all of its job, as on a failed disk, hands over to a standby that can. With no such standby it
// goes on leading, since captures and confirmations need no disk.
import { type Cancel, every } from "../base/clock.ts";
import { SUBJECTS } from "../events/subjects.ts";
import type { Services } from "./services.ts";

/** Trouble that passes sooner is not worth a change of leader. */
const PATIENCE_MS = 5000;
const LOOK_EVERY_MS = 500;
/** What a standby's ping says where it has no trouble itself. */
const ABLE = Buffer.from("able");

/** Why this coordinator cannot do all of a leader's job, for a reason that another might not share; or null. */
export type Trouble = () => string | null;

export function pingOf(trouble: Trouble): Uint8Array {
  return trouble() === null ? ABLE : new Uint8Array();
}

/** Runs on the leader, and calls `resign` when it should. */
export function offerHandover({ bus, clock, log }: Services, trouble: Trouble, resign: () => void): Cancel {
  let wellAtMs = clock.monotonicMs();
  const stopLooking = every(clock, LOOK_EVERY_MS, () => {
    if (trouble() === null) wellAtMs = clock.monotonicMs();
  });
  const unsubscribe = bus.subscribe(SUBJECTS.leader, ({ data }) => {
    const cause = trouble();
    if (cause === null || clock.monotonicMs() - wellAtMs < PATIENCE_MS || !ABLE.equals(data)) return;
    log.warn({ cause }, "standing down for a standby that can do the whole job");
    resign();
  });
  return () => {
    stopLooking();
    unsubscribe();
  };
}
