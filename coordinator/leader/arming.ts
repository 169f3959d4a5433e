import { encodeJson } from "../../base/json.ts";
import type { AgentCommand, AgentMessage } from "../../events/agent/messages.ts";
import { SAMPLE_FORMAT } from "../../events/samples/codec.ts";
import { endUs } from "../../events/samples/window.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { type CaptureContext, mayStillDeliver } from "../../state-machines/capture.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import type { Transaction, Writer } from "../log/writer.ts";
import type { Services } from "../services.ts";
import { tell } from "./agents.ts";
import { MIN_LEAD_US } from "./planner.ts";

const ARM_AGAIN_MS = 100;
/** No hello is wanted sooner than it would come anyway. */
const NO_HURRY_MS = 600_000;

/** What `late` means for a past window. */
const NO_RECORDER = { reasonCode: "not-recorded", reason: "Its agent has no recorder. Upgrade it to look back." };

type Answer = Extract<AgentMessage, { captureId: string }>;

/** Tells hosts of their windows and logs their answers. A window that no host heard of in time gets a new start. */
export class Arming {
  readonly #services: Services;
  readonly #writer: Writer;
  readonly #state: LogState;
  /** When each sampling capture's hosts were last told. An earlier leader may have told those that it left. */
  readonly #toldAtMs = new Map<string, number>();
  /** A second miss means a wrong clock, which the report should say. */
  readonly #missedOnce = new Set<string>();

  constructor(services: Services, writer: Writer, state: LogState) {
    this.#services = services;
    this.#writer = writer;
    this.#state = state;
    for (const { captureId } of this.#sampling()) this.#toldAtMs.set(captureId, Number.NEGATIVE_INFINITY);
  }

  act(): void {
    const { bus, clock } = this.#services;
    const { active } = this.#state;
    for (const id of this.#toldAtMs.keys()) if (active.get(id)?.value !== "sampling") this.#toldAtMs.delete(id);
    for (const id of this.#missedOnce) if (!active.has(id)) this.#missedOnce.delete(id);
    for (const context of this.#sampling()) {
      const { captureId, rack, window, outstanding } = context;
      if (!window) continue;
      const leadUs = window.startUs - clock.nowUs();
      const toldAtMs = this.#toldAtMs.get(captureId);
      if (toldAtMs === undefined && context.askedStartUs === null && leadUs < 2 * MIN_LEAD_US) {
        this.#postponeUntold(captureId, window.startUs);
        continue;
      }
      if (toldAtMs !== undefined && clock.monotonicMs() - toldAtMs < ARM_AGAIN_MS) continue;
      // After the start, an arm only finds out whether the host had heard.
      if (leadUs <= 0 && !context.past && !this.#mayRunAgain(context)) continue;
      this.#toldAtMs.set(captureId, clock.monotonicMs());
      const command = encodeJson({
        type: "arm",
        captureId,
        rack,
        window,
        sampleFormat: SAMPLE_FORMAT,
      } satisfies AgentCommand);
      for (const host of outstanding) {
        if (!host.armed && mayStillDeliver(host)) bus.publish(SUBJECTS.toAgent(host.host), command);
      }
    }
  }

  hear(answer: Answer): Promise<void> {
    return this.#writer.submit((entry) => this.#record(entry, answer));
  }

  /** After an outage agents have backed off. A roll call makes them send their spools at once. */
  askForSamples(): void {
    const nowUs = this.#services.clock.nowUs();
    for (const { window, outstanding } of this.#sampling()) {
      if (!window || endUs(window) > nowUs) continue;
      for (const { host } of outstanding.filter(mayStillDeliver)) {
        tell(this.#services, host, { type: "rollcall", spreadMs: NO_HURRY_MS });
      }
    }
  }

  #sampling(): CaptureContext[] {
    return [...this.#state.active.values()].filter(({ value }) => value === "sampling").map(({ context }) => context);
  }

  /** As far as is known, no host has taken the window. */
  #mayRunAgain({ captureId, askedStartUs, samples, outstanding }: CaptureContext): boolean {
    return (
      askedStartUs === null &&
      samples.length === 0 &&
      !this.#missedOnce.has(captureId) &&
      outstanding.every(({ armed, refusal }) => !armed && (refusal === null || refusal.reasonCode === "late"))
    );
  }

  #record({ state, emit }: Transaction, answer: Answer): void {
    const { captureId } = answer;
    const capture = state.active.get(captureId);
    if (capture?.value !== "sampling") return;
    const { context } = capture;
    const host = context.outstanding.find((entry) => entry.host === answer.host);
    if (!host || host.refusal) return;
    if (answer.type === "armed") {
      if (!host.armed) emit({ ...answer, type: "capture.armed" });
      return;
    }
    if (answer.startUs !== undefined && answer.startUs !== context.window?.startUs) return;
    if (context.past && answer.reasonCode === "late") {
      emit({ type: "capture.refused", captureId, host: answer.host, ...NO_RECORDER });
      return;
    }
    const isLast = context.outstanding.every((other) => other === host || !mayStillDeliver(other));
    if (answer.startUs !== undefined && isLast && this.#mayRunAgain(context)) {
      // Every agent has said that it heard too late, so no sample set of this window can exist.
      this.#missedOnce.add(captureId);
      this.#toldAtMs.delete(captureId);
      emit({ type: "capture.postponed", captureId });
    } else emit({ ...answer, type: "capture.refused" });
  }

  #postponeUntold(captureId: string, startUs: number): void {
    const postpone = ({ state, emit }: Transaction): void => {
      const capture = state.active.get(captureId);
      const untold = capture?.value === "sampling" && !this.#toldAtMs.has(captureId);
      if (untold && capture.context.window?.startUs === startUs) emit({ type: "capture.postponed", captureId });
    };
    this.#writer.submit(postpone).catch(() => {});
  }
}
