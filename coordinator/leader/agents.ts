import { createHash } from "node:crypto";
import { sleep } from "../../base/clock.ts";
import { encodeJson } from "../../base/json.ts";
import type { AgentCommand, Hello } from "../../events/agent/messages.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import { heartbeatMs, type Presence } from "../agents/presence.ts";
import { agentSettings, type SettingsBasis } from "../agents/settings.ts";
import type { Writer } from "../log/writer.ts";
import type { Services } from "../services.ts";
import { isOnRoster, join } from "./roster.ts";

/** A roll call goes out in steps, or a large fleet's would hold up arming, and so would its answers. */
const ROLLCALL_HOSTS = 150;
const ROLLCALL_STEP_MS = 50;

type Welcome = Extract<AgentCommand, { type: "welcome" }>;

export function tell({ bus }: Pick<Services, "bus">, host: string, command: AgentCommand): void {
  bus.publish(SUBJECTS.toAgent(host), encodeJson(command));
}

/** The leader's side of its talk with the agents: who is there, and their settings. */
export class AgentDesk {
  readonly #services: Services;
  readonly #presence: Presence;
  readonly #writer: Writer;
  readonly #state: LogState;
  #basis: SettingsBasis | undefined;
  #welcomes = new Map<string, Welcome>();

  constructor(services: Services, presence: Presence, writer: Writer, state: LogState) {
    this.#services = services;
    this.#presence = presence;
    this.#writer = writer;
    this.#state = state;
  }

  /** Asks the hosts that this coordinator has not heard, so that the roster is soon true. */
  async rollcall(): Promise<void> {
    let asked = 0;
    for (const host of [...this.#state.hosts.keys()]) {
      if (this.#writer.closed) return;
      if (this.#presence.status(host) !== "silent") continue;
      tell(this.#services, host, { type: "rollcall", spreadMs: ROLLCALL_STEP_MS });
      if (++asked % ROLLCALL_HOSTS === 0) await sleep(this.#services.clock, ROLLCALL_STEP_MS);
    }
  }

  async greet(hello: Hello): Promise<void> {
    // Two agents with one name would move it back and forth for ever.
    const ousted = this.#presence.isOusted(hello) && this.#state.hosts.has(hello.host);
    if (!ousted && !isOnRoster(this.#state, hello)) await this.#writer.submit((entry) => join(entry, hello));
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
    if (this.#state.racks.has(rack)) this.#welcomes.set(rack, welcome);
    return welcome;
  }

  /** A pause or a new configuration goes out at once. Whoever misses it gets it with the next heartbeat. */
  act(): void {
    const { hosts, paused } = this.#state;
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
}
