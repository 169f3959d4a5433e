import { encodeJson } from "../../base/json.ts";
import { newId } from "../../base/names.ts";
import type { Trigger } from "../../events/agent/recorder.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { Delivery } from "../delivery/delivery.ts";
import type { AgentDeps, Recorder, RecorderNews } from "../deps.ts";
import { type Presence, send } from "../presence.ts";

/** Every host's period ends at once, so summaries are spread over this share of the next. */
const SUMMARY_SPREAD = 0.5;
const MAX_SPREAD_MS = 30_000;

/** Tells the leader what the recorder has seen. Only triggers are kept and repeated until they are confirmed. */
export class NewsReporter {
  readonly delivery: Delivery;
  private readonly waiting = new Set<() => void>();
  private stopped = false;
  private readonly deps: AgentDeps;
  private readonly recorder: Recorder;

  constructor(deps: AgentDeps, recorder: Recorder, presence: Presence) {
    this.deps = deps;
    this.recorder = recorder;
    this.delivery = new Delivery({ ...deps, spool: recorder.triggers }, SUBJECTS.fromAgent(deps.host), (triggerId) => {
      deps.log.warn({ triggerId }, "a trigger was lost before delivery: its spool overflowed or was damaged");
      recorder.triggers.remove(triggerId);
    });
    for (const triggerId of recorder.triggers.ids()) this.delivery.add(triggerId);
    recorder.listen({ news: (news) => this.tell(news), stateChanged: () => this.stopped || presence.changed() });
  }

  confirm(triggerId: string): void {
    if (!this.recorder.triggers.ids().includes(triggerId)) return;
    this.delivery.remove(triggerId);
    this.recorder.triggers.remove(triggerId);
    this.delivery.onConfirmed();
  }

  stop(): void {
    this.stopped = true;
    this.delivery.stop();
    for (const sendNow of this.waiting) sendNow();
  }

  private tell(news: RecorderNews): void {
    const { host, rack, clock, random } = this.deps;
    if (news.type === "trigger") {
      void this.raise({ ...news, host, rack, triggerId: newId(news.atUs, random) });
      return;
    }
    const sendNow = (): void => {
      cancel();
      this.waiting.delete(sendNow);
      send(this.deps, { ...news, host, rack });
    };
    const spreadMs = news.type === "summary" ? Math.min((news.periodUs / 1000) * SUMMARY_SPREAD, MAX_SPREAD_MS) : 0;
    const cancel = clock.after(spreadMs * random(), sendNow);
    this.waiting.add(sendNow);
  }

  private async raise(trigger: Trigger): Promise<void> {
    const { triggerId, kind, atUs, lostPackets } = trigger;
    this.deps.log.info({ triggerId, kind, atUs, lostPackets }, "raised a trigger");
    await this.recorder.triggers.put(triggerId, encodeJson(trigger));
    if (!this.stopped) this.delivery.add(triggerId);
  }
}
