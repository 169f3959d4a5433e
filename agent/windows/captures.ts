import type { SnapshotFrom } from "xstate";
import type { AgentCommand, AgentMessage } from "../../events/agent/messages.ts";
import { encodeSampleSet } from "../../events/samples/codec.ts";
import type { Reason, SampleSet } from "../../events/samples/sample-set.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { begin, step } from "../../state-machines/step.ts";
import { type WindowAction, type WindowEvent, windowMachine } from "../../state-machines/window.ts";
import { Delivery } from "../delivery/delivery.ts";
import type { AgentDeps } from "../deps.ts";
import { send } from "../presence.ts";
import { refusalFrom } from "./refusals.ts";
import type { Sources } from "./sources.ts";

type Snapshot = SnapshotFrom<typeof windowMachine>;
type Arm = Extract<AgentCommand, { type: "arm" }>;

const UNKNOWN = begin(windowMachine);
/** Enough to answer any repeated arm: the window of an older one is long past. */
const REMEMBERED = 128;

/** Runs the window machine of each capture, and carries out its actions. */
export class Captures {
  readonly counts = { windows: 0, refusals: 0, confirmed: 0, lost: 0 };
  readonly delivery: Delivery;
  private readonly states = new Map<string, Snapshot>();
  private readonly ended: string[] = [];
  /**
   * Windows that were heard of too late. A leader may run the capture again with a later start, trusting that the old
   * one is never sampled, so it stays refused even if the clock steps back.
   */
  private readonly missed: Extract<AgentMessage, { type: "refused" }>[] = [];
  private stopped = false;
  private readonly deps: AgentDeps;
  private readonly sources: Sources;

  constructor(deps: AgentDeps, sources: Sources) {
    this.deps = deps;
    this.sources = sources;
    this.delivery = new Delivery(deps, SUBJECTS.samples(deps.host), (captureId) => {
      this.counts.lost++;
      deps.log.error({ captureId }, "a sample set was lost before delivery: the spool overflowed or was damaged");
      this.apply(captureId, { type: "lose" });
    });
    for (const captureId of deps.spool.ids()) this.apply(captureId, { type: "restore", confirmed: false });
  }

  arm(command: Arm, refusal: Reason | null): void {
    const { captureId, window } = command;
    if (this.deps.spool.wasRemoved(captureId)) this.apply(captureId, { type: "restore", confirmed: true });
    const missed = this.missed.find((answer) => answer.captureId === captureId && answer.startUs === window.startUs);
    if (missed) send(this.deps, missed);
    else if (refusal?.reasonCode === "late" && !this.states.has(captureId)) {
      this.count(captureId, refusal);
      const answer = { type: "refused", host: this.deps.host, captureId, startUs: window.startUs, ...refusal } as const;
      if (this.missed.push(answer) > REMEMBERED) this.missed.shift();
      send(this.deps, answer);
    } else this.apply(captureId, { type: "arm", refusal }, command);
  }

  fail(captureId: string, refusal: Reason): void {
    this.apply(captureId, { type: "fail", refusal });
  }

  confirm(captureId: string, inReport: boolean): void {
    if (!this.states.get(captureId)?.matches("delivering")) return;
    this.counts.confirmed++;
    if (!inReport) this.deps.log.warn({ captureId }, "a sample set arrived too late to be in its report");
    this.apply(captureId, { type: "confirm" });
    this.delivery.onConfirmed();
  }

  stop(): void {
    this.stopped = true;
    this.delivery.stop();
  }

  private apply(captureId: string, event: WindowEvent, command?: Arm): void {
    if (this.stopped) return;
    const before = this.states.get(captureId) ?? UNKNOWN;
    const { after, actions } = step(windowMachine, before, event);
    if (after.matches("unknown")) return;
    this.states.set(captureId, after);
    const { refusal } = after.context;
    if (after.value !== before.value && (refusal || after.matches("finished"))) this.end(captureId, refusal);
    const { host, spool } = this.deps;
    const effects: Record<WindowAction, () => void> = {
      answerArmed: () => send(this.deps, { type: "armed", host, captureId }),
      answerRefused: () => refusal && send(this.deps, { type: "refused", host, captureId, ...refusal }),
      enqueue: () => command && this.enqueue(command),
      dequeue: () => this.sources.remove(captureId),
      deliver: () => this.delivery.add(captureId),
      discard: () => {
        this.delivery.remove(captureId);
        spool.remove(captureId);
      },
    };
    for (const action of actions) effects[action as WindowAction]();
  }

  private end(captureId: string, refusal: Reason | null): void {
    if (refusal) this.count(captureId, refusal);
    if (this.ended.push(captureId) > REMEMBERED) this.states.delete(this.ended.shift() ?? "");
  }

  private count(captureId: string, refusal: Reason): void {
    this.counts.refusals++;
    this.deps.log.warn({ captureId, ...refusal }, "refused a window");
  }

  private enqueue({ captureId, window, sampleFormat, peers }: Arm): void {
    this.deps.log.debug({ captureId, ...window }, "armed");
    this.sources.add({
      captureId,
      window,
      peers,
      local: false,
      onOpen: () => this.apply(captureId, { type: "open" }),
      onYield: () => this.apply(captureId, { type: "yield" }),
      onSampled: (set) => void this.keep(captureId, set, sampleFormat),
      onFailed: (error) => this.fail(captureId, refusalFrom(error)),
    });
  }

  private async keep(captureId: string, set: SampleSet, sampleFormat: number): Promise<void> {
    let bytes: Uint8Array;
    try {
      bytes = encodeSampleSet(set, sampleFormat);
    } catch (error) {
      return this.fail(captureId, refusalFrom(error));
    }
    this.counts.windows++;
    this.apply(captureId, { type: "sampled" });
    await this.deps.spool.put(captureId, bytes);
    this.deps.log.info({ captureId, bytes: bytes.length, clockErrorUs: set.clock.errorUs }, "sampled a window");
    this.apply(captureId, { type: "spooled" });
  }
}
