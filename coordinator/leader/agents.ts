import { createHash } from "node:crypto";
import type { AgentCommand, AgentMessage, Hello } from "../../events/agent-messages.ts";
import { messageOf } from "../../events/errors.ts";
import { encodeJson } from "../../events/json.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { mayStillDeliver } from "../../state-machines/capture.ts";
import type { Fleet } from "../../state-machines/fleet.ts";
import { agentSettings, type SettingsBasis } from "../agent-settings.ts";
import type { Transaction, Writer } from "../log/writer.ts";
import { heartbeatMs, type Presence } from "../presence.ts";
import type { Services } from "../services.ts";
import { MIN_LEAD_US } from "./planner.ts";
import { isOnRoster, join } from "./roster.ts";

const ARM_AGAIN_MS = 100;

type Welcome = Extract<AgentCommand, { type: "welcome" }>;

export function tell({ bus }: Pick<Services, "bus">, host: string, command: AgentCommand): void {
  bus.publish(SUBJECTS.toAgent(host), encodeJson(command));
}

/** The leader's side of its talk with the agents: welcomes, arming, and their answers. */
export class AgentDesk {
  readonly #services: Services;
  readonly #presence: Presence;
  readonly #writer: Writer;
  readonly #fleet: Fleet;
  /** When each sampling capture's hosts were last told. */
  readonly #armedAtMs = new Map<string, number>();
  /** Captures that an earlier leader may have told hosts of. */
  readonly #inherited: Set<string>;
  #basis: SettingsBasis | undefined;
  #welcomes = new Map<string, Welcome>();

  constructor(services: Services, presence: Presence, writer: Writer, fleet: Fleet) {
    this.#services = services;
    this.#presence = presence;
    this.#writer = writer;
    this.#fleet = fleet;
    this.#inherited = new Set([...fleet.active].flatMap(([id, { value }]) => (value === "sampling" ? [id] : [])));
  }

  /** Asks the hosts that this coordinator has not heard, so that the roster is soon true. */
  rollcall(): void {
    const spreadMs = Math.ceil(this.#fleet.hosts.size / 3);
    for (const host of this.#fleet.hosts.keys()) {
      if (this.#presence.status(host) === "silent") tell(this.#services, host, { type: "rollcall", spreadMs });
    }
  }

  hear(message: AgentMessage): void {
    if (message.type === "goodbye") return;
    const heard =
      message.type === "hello" ? this.#greet(message) : this.#writer.submit((entry) => recordAnswer(entry, message));
    // The agent repeats itself, so nothing is lost.
    heard.catch((error: unknown) => {
      if (!this.#writer.closed)
        this.#services.log.warn({ host: message.host, error: messageOf(error) }, "not recorded");
    });
  }

  act(): void {
    this.#refreshSettings();
    this.#arm();
  }

  async #greet(hello: Hello): Promise<void> {
    // Two agents with one name would move it back and forth for ever.
    const contested = this.#presence.status(hello.host) === "conflict" && this.#fleet.hosts.has(hello.host);
    if (!contested && !isOnRoster(this.#fleet, hello)) await this.#writer.submit((entry) => join(entry, hello));
    const welcome = this.#welcome(hello.rack);
    if (welcome && welcome.settingsId !== hello.settingsId) tell(this.#services, hello.host, welcome);
  }

  #welcome(rack: string): Welcome | undefined {
    if (!this.#basis) return undefined;
    const known = this.#welcomes.get(rack);
    if (known) return known;
    const settings = agentSettings(this.#basis, rack);
    const settingsId = createHash("sha256").update(JSON.stringify(settings)).digest("hex").slice(0, 16);
    const welcome: Welcome = { type: "welcome", settingsId, settings };
    if (this.#fleet.racks.has(rack)) this.#welcomes.set(rack, welcome);
    return welcome;
  }

  /** A pause or a new configuration goes out at once. Whoever misses it gets it with the next heartbeat. */
  #refreshSettings(): void {
    const { hosts, paused } = this.#fleet;
    const before = this.#basis;
    const now = { config: this.#services.config(), paused: paused !== null, heartbeatMs: heartbeatMs(hosts.size) };
    const urgent = before !== undefined && (before.config !== now.config || before.paused !== now.paused);
    if (!urgent && before?.heartbeatMs === now.heartbeatMs) return;
    this.#basis = now;
    this.#welcomes = new Map();
    if (!urgent) return;
    for (const { host, rack } of hosts.values()) {
      const welcome = this.#welcome(rack);
      if (welcome) tell(this.#services, host, welcome);
    }
  }

  #arm(): void {
    const { bus, clock } = this.#services;
    const { active } = this.#fleet;
    for (const id of this.#armedAtMs.keys()) if (active.get(id)?.value !== "sampling") this.#armedAtMs.delete(id);
    for (const [captureId, { value, context }] of active) {
      const { rack, window, outstanding } = context;
      if (value !== "sampling" || !window) continue;
      const leadUs = window.startUs - clock.nowUs();
      const toldAtMs = this.#armedAtMs.get(captureId);
      const movable = toldAtMs === undefined && !this.#inherited.has(captureId) && context.askedStartUs === null;
      if (movable && leadUs < 2 * MIN_LEAD_US) {
        this.#postpone(captureId, window.startUs);
        continue;
      }
      if (leadUs <= 0 || (toldAtMs !== undefined && clock.monotonicMs() - toldAtMs < ARM_AGAIN_MS)) continue;
      this.#armedAtMs.set(captureId, clock.monotonicMs());
      const command = encodeJson({ type: "arm", captureId, rack, window } satisfies AgentCommand);
      for (const host of outstanding) {
        if (!host.armed && mayStillDeliver(host)) bus.publish(SUBJECTS.toAgent(host.host), command);
      }
    }
  }

  /** Safe only while no host has been told of the window. */
  #postpone(captureId: string, startUs: number): void {
    const postpone = ({ fleet, emit }: Transaction): void => {
      const capture = fleet.active.get(captureId);
      const untold = capture?.value === "sampling" && !this.#armedAtMs.has(captureId);
      if (untold && capture.context.window?.startUs === startUs) emit({ type: "capture.postponed", captureId });
    };
    this.#writer.submit(postpone).catch(() => {});
  }
}

function recordAnswer({ fleet, emit }: Transaction, answer: Extract<AgentMessage, { captureId: string }>): void {
  const capture = fleet.active.get(answer.captureId);
  const host = capture?.context.outstanding.find((entry) => entry.host === answer.host);
  if (capture?.value !== "sampling" || !host || host.refusal) return;
  if (answer.type === "refused") emit({ ...answer, type: "capture.refused" });
  else if (!host.armed) emit({ ...answer, type: "capture.armed" });
}
