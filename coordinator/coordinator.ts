// A coordinator is a standby or the leader. A standby folds the event log as it grows, listens to the agents' heartbeats
// and pings the leader. When the pings go unanswered it appends `leader.elected`, and if that append wins, it leads
// (leader/lead.ts) until another coordinator writes to the log. daemon.ts adds the real NATS, DuckDB and worker thread.
import { sleep } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { decodeJson } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { AgentMessage } from "../events/agent/messages.ts";
import { SUBJECTS } from "../events/subjects.ts";
import type { Message } from "../transport/bus.ts";
import { Presence } from "./agents/presence.ts";
import { offerHandover, type Trouble } from "./handover.ts";
import { type Duty, type Leadership, lead, type Term } from "./leader/lead.ts";
import { UnreadableLogError } from "./log/replica.ts";
import { type Dependencies, malformed, newStats, type Services, type Stats } from "./services.ts";
import { standBy } from "./standby.ts";

const RETRY_MS = 500;
/** Longer than a standby takes to find that there is no leader, and to claim the log. */
const HANDOVER_MS = 4000;

export interface Coordinator {
  stats: Stats;
  presence: Presence;
  /** Undefined on a standby. */
  term(): Term | undefined;
  /** Resolves once it leads, or has found that another does. */
  ready: Promise<void>;
  /** Resolves after `stop`, and rejects where the log cannot be read. */
  done: Promise<void>;
  stop(): void;
}

/** Stands by until there is no leader, leads until it is deposed, and so on. `duties` run while it leads. */
export function startCoordinator(
  dependencies: Dependencies,
  duties: Duty[] = [],
  trouble: Trouble = () => null,
): Coordinator {
  const services: Services = { ...dependencies, stats: newStats() };
  const { bus, clock, log, random } = services;
  const presence = new Presence(clock);
  let leadership: Leadership | undefined;
  let elected = false;
  let stopped = false;
  let handedOver = false;
  let becomeReady = (): void => {};
  const ready = new Promise<void>((resolve) => {
    becomeReady = resolve;
  });

  function hear({ subject, data }: Message): void {
    let message: AgentMessage;
    try {
      if (data.length > LIMITS.requestBytes) throw new Error("The message is over 64 KiB");
      message = decodeJson(AgentMessage, data);
      // Permissions tie an agent to its subject, so the subject is what proves the name.
      if (subject !== SUBJECTS.fromAgent(message.host)) throw new Error("The message names another host");
    } catch (error) {
      malformed(services, subject, error);
      return;
    }
    if (message.type === "goodbye") presence.goodbye(message.host, message.instance);
    if (message.type === "hello" && presence.hello(message)) {
      log.warn({ host: message.host }, "two agents claim this name; give one of them another --host");
    }
    leadership?.hear(message);
  }

  const handOver: Duty = () =>
    offerHandover(services, trouble, () => {
      handedOver = true;
      leadership?.resign();
    });

  async function serveOneTerm(): Promise<void> {
    const replica = await standBy(services, () => stopped, becomeReady, trouble);
    if (!replica || stopped) return;
    leadership = lead(services, replica, presence, [...duties, handOver]);
    elected = await leadership.elected;
    if (elected) becomeReady();
    await leadership.ended;
    if (elected && !stopped) log.warn({}, "no longer leading");
    [leadership, elected] = [undefined, false];
  }

  async function run(): Promise<void> {
    const unsubscribe = bus.subscribe(SUBJECTS.allAgents, hear);
    try {
      while (!stopped) {
        await serveOneTerm().catch((error: unknown) => {
          if (error instanceof UnreadableLogError) throw error;
          log.warn({ error: messageOf(error) }, "cannot read the log; retrying");
        });
        // Gives whoever won the time to answer a ping.
        if (!stopped) await sleep(clock, handedOver ? HANDOVER_MS : RETRY_MS * (0.5 + random()));
        handedOver = false;
      }
    } finally {
      unsubscribe();
    }
  }

  return {
    stats: services.stats,
    presence,
    term: () => (elected ? leadership : undefined),
    ready,
    done: run(),
    stop() {
      stopped = true;
      leadership?.resign();
    },
  };
}
