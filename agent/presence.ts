import type { Cancel } from "../base/clock.ts";
import { jittered } from "../base/clock.ts";
import { encodeJson } from "../base/json.ts";
import { newId } from "../base/names.ts";
import { VERSION } from "../base/package.ts";
import type { AgentMessage, AgentSettings } from "../events/agent/messages.ts";
import { SAMPLE_FORMAT } from "../events/samples/codec.ts";
import { SUBJECTS } from "../events/subjects.ts";
import type { AgentDeps } from "./deps.ts";

const FIRST_HELLO_MS = 1000;
const LAST_HELLO_MS = 15_000;
/** Addresses would be most of a heartbeat, so they go only when they change, when asked for, and this often. */
const ADDRESSES_EVERY_MS = 60_000;

export function send({ bus, host }: AgentDeps, message: AgentMessage): void {
  bus.publish(SUBJECTS.fromAgent(host), encodeJson(message));
}

/** Keeps this host on the coordinator's roster, and holds what the coordinator last told it. */
export class Presence {
  settings: AgentSettings | null = null;
  private settingsId: string | null = null;
  private unansweredMs = FIRST_HELLO_MS;
  private dueMs = 0;
  private told = { addresses: "", atMs: 0 };
  private cancel: Cancel = () => {};
  private readonly instance: string;
  private readonly deps: AgentDeps;

  constructor(deps: AgentDeps) {
    this.deps = deps;
    this.instance = newId(deps.clock.nowUs(), deps.random);
  }

  announce(): void {
    this.unansweredMs = FIRST_HELLO_MS;
    this.told.addresses = "";
    this.hello();
  }

  welcome(settingsId: string, settings: AgentSettings): void {
    const first = this.settings === null;
    this.settingsId = settingsId;
    this.settings = settings;
    // A fleet that was welcomed together spreads its heartbeats over the period.
    const delayMs = settings.heartbeatMs * (0.1 + 0.9 * this.deps.random());
    if (first) this.schedule(delayMs);
    else this.helloWithin(delayMs);
  }

  /** Something that a hello says has changed. */
  changed(): void {
    this.helloWithin(FIRST_HELLO_MS * this.deps.random());
  }

  rollcall(spreadMs: number): void {
    this.told.addresses = "";
    this.helloWithin(spreadMs * this.deps.random());
  }

  stop(): void {
    this.cancel();
    send(this.deps, { type: "goodbye", host: this.deps.host, instance: this.instance });
  }

  private hello(): void {
    const { host, rack, nodeName, sampler, random } = this.deps;
    const { instance, settingsId } = this;
    this.schedule(this.settings?.heartbeatMs ?? jittered(this.unansweredMs, random));
    this.unansweredMs = Math.min(this.unansweredMs * 1.3, LAST_HELLO_MS);
    const state = { ports: sampler.ports(), clock: sampler.clock(), settingsId, sampleFormat: SAMPLE_FORMAT };
    send(this.deps, {
      type: "hello",
      host,
      rack,
      instance,
      version: VERSION,
      nodeName,
      ...state,
      recording: this.deps.recorder?.state() === "recording" || undefined,
      addresses: this.news(),
    });
  }

  private news(): string[] | undefined {
    const addresses = this.deps.sampler.addresses?.();
    const now = { addresses: String(addresses), atMs: this.deps.clock.monotonicMs() };
    const known = now.addresses === this.told.addresses && now.atMs - this.told.atMs < ADDRESSES_EVERY_MS;
    if (known && this.settings) return undefined;
    this.told = now;
    return addresses;
  }

  private helloWithin(delayMs: number): void {
    if (this.deps.clock.monotonicMs() + delayMs < this.dueMs) this.schedule(delayMs);
  }

  private schedule(delayMs: number): void {
    this.cancel();
    this.dueMs = this.deps.clock.monotonicMs() + delayMs;
    this.cancel = this.deps.clock.after(delayMs, () => this.hello());
  }
}
