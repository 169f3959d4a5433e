// The leader's loop. Requests, agents' answers and the planner all decide inside a transaction of the log's writer, which
// appends their events. Only after NATS has acknowledged them does the leader act: it arms hosts, confirms sample sets
// and publishes reports. Each act is worked out from the state alone, so a new leader simply carries on.
import { type Cancel, every } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { AgentMessage } from "../../events/agent/messages.ts";
import { isRecordable } from "../../events/agent/recorder.ts";
import { CONTROL, STATE_QUERIES } from "../../events/requests/api.ts";
import { endUs } from "../../events/samples/window.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import { serve } from "../../transport/rpc.ts";
import type { AddressBook } from "../agents/addresses.ts";
import type { Presence } from "../agents/presence.ts";
import type { Replica } from "../log/replica.ts";
import { Snapshotter } from "../log/snapshotter.ts";
import { Writer } from "../log/writer.ts";
import { placesOf } from "../reports/places.ts";
import { SampleCache } from "../reports/sample-cache.ts";
import { requestFault, type Services } from "../services.ts";
import { SwitchDesk } from "../switches/desk.ts";
import { AgentDesk } from "./agents.ts";
import { Arming } from "./arming.ts";
import { farEndsAmong, outside } from "./far-ends.ts";
import { controlHandlers, stateHandlers } from "./handlers.ts";
import { Intake } from "./intake.ts";
import { Outages } from "./outages.ts";
import { plan } from "./planner.ts";
import { Recalls } from "./recalls.ts";
import { Reporter } from "./reporter.ts";
import { runSchedule } from "./sweeps.ts";
import { TriggerDesk } from "./triggers.ts";

const BUSY_TICK_MS = 100;
const IDLE_TICK_MS = 1000;
const MAX_LOG_DELAY_MS = 3000;
const NEARLY_US = 300_000;

/** What the parts that run only on the leader get. */
export interface Term {
  /** Answers from state that is in the log. */
  read<T>(query: (state: LogState, seq: number) => T): Promise<T>;
  samples: SampleCache;
  addresses: AddressBook;
  /** Where the reports that it has lately published are, so that showing one never waits for the read model. */
  published: ReadonlyMap<string, number>;
  /** Somebody is waiting for a report whose window is over, or nearly. */
  isReportAwaited(): boolean;
  /** Hands over every agent's message, while it leads. */
  listen(handle: (message: AgentMessage) => void): Cancel;
}

/** Starts a part that runs only on the leader, and returns its stop. */
export type Duty = (term: Term) => Cancel;

export interface Leadership extends Term {
  /** True once the log has taken this leader's first entry, and false if another got there first. */
  elected: Promise<boolean>;
  ended: Promise<void>;
  hear(message: AgentMessage): void;
  resign(): void;
}

/** Claims the log, and leads until another coordinator writes to it. Nothing is done before the claim is stored. */
export function lead(services: Services, replica: Replica, presence: Presence, duties: Duty[]): Leadership {
  const { id, bus, clock, store, config, random, log, stats } = services;
  const { state } = replica;
  let leading = false;
  let logDelayMs = 0;
  const outages = new Outages(clock);
  // The old leader may have gone because NATS did.
  if (state.leader !== null) outages.suspect();
  let cancelTick: Cancel = () => {};

  const writer = new Writer(services, replica, {
    plan(transaction) {
      if (!leading) return;
      switches.plan(transaction);
      plan(transaction, {
        config: config(),
        random,
        samplesSeenUs: intake.seenUs,
        logDelayUs: Math.round(logDelayMs * 1000),
        sweepsMayStart: outages.calm,
        farEndIsComing: (context) => recalls.isComing(context),
      });
      triggers.plan(transaction, outages.calm);
    },
    act(appendMs) {
      if (!leading) return;
      if (appendMs !== null) logDelayMs = Math.min(Math.max(appendMs, logDelayMs / 2), MAX_LOG_DELAY_MS);
      outages.noteCall(appendMs ?? 0);
      desk.act();
      arming.act();
      recalls.act();
      triggers.act();
      switches.act();
      reporter.act(state);
      const nowUs = clock.nowUs();
      const captures = [...state.active.values()];
      const overdue = captures.some(({ value, context }) => value === "sampling" && (context.deadlineUs ?? 0) <= nowUs);
      if (overdue && outages.calm) void intake.catchUp();
      cancelTick();
      const busy = captures.length > 0 || [...state.sweeps.values()].some(({ status }) => status === "active");
      if (busy) cancelTick = clock.after(BUSY_TICK_MS, () => writer.wake());
      snapshotter.act();
    },
  });
  const samples = new SampleCache(store.samples);
  const desk = new AgentDesk(services, presence, writer, state);
  const arming = new Arming(services, writer, state);
  const intake = new Intake(services, writer, samples, outages, state.sampleSeq);
  const reporter = new Reporter(services, writer, samples, {
    placesOf: (sets, atUs) => placesOf(sets, atUs, presence.addresses, state, config()),
    farEndsAmong(senders, { rack, window, farEnds, outstanding, samples }) {
      if (!window || !isRecordable(window)) return [];
      const own = [...outstanding, ...samples].map(({ host }) => host);
      return farEndsAmong(outside(own, senders), rack, state, presence, farEnds);
    },
  });
  const recalls = new Recalls(services, presence, writer, state);
  const triggers = new TriggerDesk(services, presence, writer, state);
  const switches = new SwitchDesk(services, writer, state);
  const snapshotter = new Snapshotter(services, replica, writer);
  const listeners = new Set<(message: AgentMessage) => void>();
  const term: Term = {
    samples,
    addresses: presence.addresses,
    published: reporter.published,
    isReportAwaited: () =>
      [...state.active.values()].some(
        ({ context: { sweepId, published, window } }) =>
          sweepId === null && published === 0 && window !== null && endUs(window) < clock.nowUs() + NEARLY_US,
      ),
    read: (query) => writer.submit(() => query(state, replica.seq)),
    listen(handle) {
      listeners.add(handle);
      return () => void listeners.delete(handle);
    },
  };
  const stops: Cancel[] = [() => cancelTick(), () => intake.stop(), () => switches.stop()];

  function eachSecond(): void {
    void writer.checkFence();
    void intake.catchUp();
    if (!outages.calm) arming.askForSamples();
    writer.wake();
    for (const schedule of config().sweeps) {
      writer
        .submit((entry) => runSchedule(entry, config(), random, schedule))
        .catch((error: unknown) => {
          if (!writer.closed)
            log.warn({ sweep: schedule.name, error: messageOf(error) }, "a scheduled sweep did not start");
        });
    }
  }

  function hear(message: AgentMessage): void {
    if (!leading) return;
    for (const handle of listeners) handle(message);
    if (message.type === "trigger" || message.type === "burst-times" || message.type === "summary")
      triggers.hear(message);
    if (!(message.type === "hello" || "captureId" in message)) return;
    // The agent repeats itself, so nothing is lost.
    const heard =
      message.type === "hello" ? desk.greet(message) : Promise.all([arming.hear(message), recalls.hear(message)]);
    heard.catch((error: unknown) => {
      if (!writer.closed) log.warn({ host: message.host, error: messageOf(error) }, "not recorded");
    });
  }

  function takeOffice(): boolean {
    if (writer.closed) return false;
    leading = true;
    stats.elections++;
    log.info({ seq: replica.seq, hosts: state.hosts.size }, "leading");
    const fault = (subject: string) => (error: unknown) => requestFault(services, subject, error);
    const { control, stateQuery } = SUBJECTS;
    stops.push(
      bus.subscribe(SUBJECTS.leader, (ping) => ping.respond(Buffer.from(id))),
      serve(bus, control, CONTROL, controlHandlers(services, writer, presence), fault(control)),
      serve(bus, stateQuery, STATE_QUERIES, stateHandlers(services, writer, presence, recalls), fault(stateQuery)),
      every(clock, IDLE_TICK_MS, eachSecond),
      ...duties.map((duty) => duty(term)),
    );
    void intake.start(state.active.size + state.awaitingLate.size === 0);
    void desk.rollcall();
    eachSecond();
    return true;
  }

  return {
    ...term,
    elected: writer
      .submit(({ emit }) => emit({ type: "leader.elected", coordinator: id }))
      .then(takeOffice, () => false),
    ended: writer.ended.then(() => {
      for (const stop of stops) stop();
    }),
    hear,
    resign: () => writer.close(),
  };
}
