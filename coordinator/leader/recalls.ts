import type { AgentMessage } from "../../events/agent/messages.ts";
import { isRecordable } from "../../events/agent/recorder.ts";
import { SAMPLE_FORMAT } from "../../events/samples/codec.ts";
import { endUs } from "../../events/samples/window.ts";
import { type CaptureContext, mayStillDeliver, owingFarEnds } from "../../state-machines/capture.ts";
import { type Capture, findCapture, type LogState } from "../../state-machines/log-state.ts";
import type { Presence } from "../agents/presence.ts";
import { recorderOf } from "../agents/settings.ts";
import type { Transaction, Writer } from "../log/writer.ts";
import type { Services } from "../services.ts";
import { tell } from "./agents.ts";
import { peersFor } from "./far-ends.ts";

const FIRST_REST_MS = 250;
const LONGEST_REST_MS = 15_000;
/** A sender that is there says `armed` within this long, and then delivers within the next. */
const ANSWER_US = 100_000;
const DELIVERY_US = 1_000_000;

type Answer = Extract<AgentMessage, { captureId: string }>;

interface Recall {
  /** How many far ends the capture had when the rests last began afresh, and when that was. */
  farEnds: number;
  askedAtUs: number;
  nextMs: number;
  restMs: number;
  answers: Map<string, Answer["type"]>;
}

/**
 * Asks recorders for what no report waits for: the senders' side, and the windows of hosts that were cut off until after
 * the deadline. It asks ever less often, for as long as they may hold the time.
 */
export class Recalls {
  readonly #services: Services;
  readonly #presence: Presence;
  readonly #writer: Writer;
  readonly #state: LogState;
  readonly #open = new Map<string, Recall>();

  constructor(services: Services, presence: Presence, writer: Writer, state: LogState) {
    this.#services = services;
    this.#presence = presence;
    this.#writer = writer;
    this.#state = state;
    for (const capture of state.awaitingLate.values()) this.#track(capture);
  }

  act(): void {
    const { clock, config } = this.#services;
    for (const capture of this.#state.active.values()) this.#track(capture);
    const nowMs = clock.monotonicMs();
    for (const [captureId, recall] of this.#open) {
      if (nowMs < recall.nextMs) continue;
      const capture = findCapture(this.#state, captureId);
      const window = capture?.context.window;
      if (!capture || !window || endUs(window) < clock.nowUs() - (config().recorder?.keep ?? 0)) {
        this.#open.delete(captureId);
        continue;
      }
      this.#ask(capture, recall);
      recall.nextMs = nowMs + recall.restMs;
      recall.restMs = Math.min(2 * recall.restMs, LONGEST_REST_MS);
    }
  }

  async hear(answer: Answer): Promise<void> {
    const { captureId, host } = answer;
    const capture = findCapture(this.#state, captureId);
    const isFarEnd = capture && owingFarEnds(capture.context).some((end) => end.host === host);
    if (isFarEnd || capture?.context.outstanding.some((entry) => entry.host === host)) {
      this.#open.get(captureId)?.answers.set(host, answer.type);
    }
    if (isFarEnd && answer.type === "refused") await this.#writer.submit((entry) => refuse(entry, answer));
  }

  /** Some sender's side is due at any moment. One that is silent does not count. */
  isComing(context: CaptureContext): boolean {
    const recall = this.#open.get(context.captureId);
    if (!recall || !context.window) return false;
    const nowUs = this.#services.clock.nowUs();
    const dueUs = Math.max(recall.askedAtUs, endUs(context.window)) + DELIVERY_US;
    return owingFarEnds(context).some(
      ({ host }) =>
        nowUs >= recall.askedAtUs &&
        nowUs < (recall.answers.get(host) === "armed" ? dueUs : recall.askedAtUs + ANSWER_US),
    );
  }

  #track({ context }: Capture): void {
    const { clock, config } = this.#services;
    const { captureId, rack, window, farEnds } = context;
    const before = this.#open.get(captureId);
    if (before?.farEnds === farEnds.length || !window || !isRecordable(window)) return;
    if (farEnds.length === 0 && !recorderOf(config(), rack)) return;
    const answers = before?.answers ?? new Map();
    this.#open.set(captureId, {
      farEnds: farEnds.length,
      askedAtUs: clock.nowUs(),
      nextMs: 0,
      restMs: FIRST_REST_MS,
      answers,
    });
  }

  #ask({ value, context }: Capture, { answers }: Recall): void {
    const { captureId, rack, window, outstanding } = context;
    if (!window) return;
    const arm = { type: "arm", captureId, rack, window, sampleFormat: SAMPLE_FORMAT } as const;
    for (const end of owingFarEnds(context)) {
      const peers = peersFor(end, rack, this.#state, this.#presence);
      // A new leader may not have heard the rack's addresses yet.
      if (peers.length > 0) tell(this.#services, end.host, { ...arm, peers });
    }
    for (const { host } of value === "sampling" ? [] : outstanding.filter(mayStillDeliver)) {
      if (this.#presence.isRecording(host) && answers.get(host) !== "refused") tell(this.#services, host, arm);
    }
  }
}

function refuse({ state, emit }: Transaction, answer: Extract<Answer, { type: "refused" }>): void {
  const capture = findCapture(state, answer.captureId);
  if (capture && owingFarEnds(capture.context).some(({ host }) => host === answer.host)) {
    emit({ ...answer, type: "capture.refused", farEnd: true });
  }
}
