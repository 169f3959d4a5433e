// What stands in for a host's recorder, under the real agent, and the troubles that make it raise triggers.
import { openSpool, type SpoolFormat } from "../../agent/delivery/spool.ts";
import type { AgentDeps, Recorder, RecorderNews } from "../../agent/deps.ts";
import { RackscopeError } from "../../base/errors.ts";
import { decodeJson } from "../../base/json.ts";
import { Trigger } from "../../events/agent/recorder.ts";
import { endUs } from "../../events/samples/window.ts";
import { synthesiseHost } from "../synthetic/host.ts";
import type { RackPlan } from "../synthetic/plan.ts";
import type { Random } from "../synthetic/random.ts";
import type { Raised } from "./observations.ts";
import type { Process } from "./process.ts";
import type { VirtualTime } from "./time.ts";

const TRIGGER_FILES: SpoolFormat = {
  extensions: /^\.json$/,
  extensionOf: () => ".json",
  check: (bytes) => decodeJson(Trigger, bytes),
};

/** When a host recorded, on virtual time. */
interface Stretch {
  fromMs: number;
  toMs: number;
}

/** All of a fleet's recorders. What one holds outlives its agent. */
export class Recorders {
  readonly raised: Raised[] = [];
  readonly #time: VirtualTime;
  readonly #racks: RackPlan[];
  readonly #tapes = new Map<string, Stretch[]>();
  readonly #running = new Map<string, { process: Process; rack: string; tell(news: RecorderNews): void }>();

  constructor(time: VirtualTime, racks: RackPlan[]) {
    this.#time = time;
    this.#racks = racks;
  }

  /** Synthetic traffic comes from these addresses, so the hosts are each other's senders. */
  addressOf(host: string): string {
    return `198.51.100.${this.#racks.flatMap(({ hosts }) => hosts).indexOf(host) + 1}`;
  }

  wire(deps: AgentDeps, process: Process): AgentDeps {
    const sampler = { ...deps.sampler, addresses: () => [this.addressOf(deps.host)] };
    return { ...deps, sampler, recorder: this.#recorder(deps, process) };
  }

  /** These hosts of the rack lose packets now, and each notices within `lagMs`. */
  lose(rack: string, lostPackets: number, { senders = [], hosts, lagMs = () => 0 }: Trouble = {}): void {
    for (const [host, { process, tell, ...own }] of this.#running) {
      if (own.rack !== rack || !(hosts?.includes(host) ?? true)) continue;
      const news = { type: "trigger", kind: "loss", lostPackets } as const;
      const [atUs, addresses] = [Math.round(process.clock.nowUs()), senders.map((one) => this.addressOf(one))];
      process.clock.after(lagMs(), () => tell({ ...news, atUs, senders: addresses }));
    }
  }

  /** Episodes at random, some so close that they overlap. */
  stir(random: Random, forMs: number): void {
    const all = this.#racks.flatMap(({ hosts }) => hosts);
    for (let left = random.whole(2, 9); left > 0; left--) {
      const { rack } = random.shuffled(this.#racks)[0] as RackPlan;
      const atMs = random.between(0, forMs);
      for (const laterMs of random.chance(0.3) ? [0, random.between(0, 2000)] : [0]) {
        const [senders, hosts] = [all.filter(() => random.chance(0.3)), all.filter(() => random.chance(0.7))];
        const trouble = { senders, hosts, lagMs: () => random.between(0, 400) };
        this.#time.after(atMs + laterMs, () => this.lose(rack, random.whole(10, 1000), trouble));
      }
    }
  }

  #recorder({ host, rack, log, clock, sampler }: AgentDeps, process: Process): Recorder {
    const plan = this.#racks.find((one) => one.rack === rack) as RackPlan;
    const tape = this.#tapes.get(host) ?? [];
    this.#tapes.set(host, tape);
    let state: ReturnType<Recorder["state"]> = "off";
    let listener: Parameters<Recorder["listen"]>[0] | undefined;
    const stop = (): void => {
      for (const stretch of tape) stretch.toMs = Math.min(stretch.toMs, this.#time.nowMs);
    };
    process.onKill(stop);
    this.#running.set(host, { process, rack, tell: (news) => state === "recording" && listener?.news(news) });
    return {
      state: () => state,
      listen(given) {
        listener = given;
      },
      configure: ({ recorder, paused }) => {
        const next = !recorder ? "off" : paused ? "stopped" : "recording";
        if (next === state) return;
        state = next;
        stop();
        if (state === "recording") tape.push({ fromMs: this.#time.nowMs, toMs: Number.POSITIVE_INFINITY });
        listener?.stateChanged();
      },
      read: async (captureId, window, peers) => {
        const msOf = (timeUs: number): number => this.#time.nowMs - (clock.nowUs() - timeUs) / 1000;
        if (!tape.some(({ fromMs, toMs }) => fromMs <= msOf(window.startUs) && msOf(endUs(window)) <= toMs)) {
          throw new RackscopeError("not-recorded", "The recorder does not hold that time.", "Ask for another.");
        }
        const addresses = [this.addressOf(host)];
        if (!peers) return { ...synthesiseHost(plan, host, captureId, window), addresses };
        // Synthetic hosts only receive, so a sender's side is empty.
        const ports = sampler.ports().map((port) => ({ ...port, nic: null, sawTcp: true, series: {} }));
        const head = { ...window, captureId, host, rack, origin: "simulated", clock: sampler.clock() } as const;
        return { ...head, addresses, ports, tasks: null, conversations: [] };
      },
      triggers: this.#watch(openSpool("triggers", log, undefined, TRIGGER_FILES, process.machine.disk), process),
    };
  }

  #watch(spool: Recorder["triggers"], process: Process): Recorder["triggers"] {
    const put = (triggerId: string, bytes: Uint8Array): Promise<void> => {
      const raised = {
        ...decodeJson(Trigger, bytes),
        atMs: this.#time.nowMs,
        acknowledgedAtMs: null,
        diedInMemory: false,
      };
      if (process.machine.disk.state !== "well") process.onKill(() => Object.assign(raised, { diedInMemory: true }));
      this.raised.push(raised);
      return spool.put(triggerId, bytes);
    };
    const remove = (triggerId: string): void => {
      for (const one of this.raised) if (one.triggerId === triggerId) one.acknowledgedAtMs ??= this.#time.nowMs;
      spool.remove(triggerId);
    };
    return { ...spool, put, remove };
  }
}

interface Trouble {
  /** All of the rack's, by default. */
  hosts?: string[];
  senders?: string[];
  lagMs?(): number;
}
