// Real coordinators and agents, wired to virtual time and the faulty transport.
import { type Agent, startAgent } from "../../agent/agent.ts";
import { openSpool } from "../../agent/delivery/spool.ts";
import type { AgentDeps, Spool } from "../../agent/deps.ts";
import { messageOf } from "../../base/errors.ts";
import { type Logger, silentLogger } from "../../base/logger.ts";
import type { Config } from "../../config/config.ts";
import { type Coordinator, startCoordinator } from "../../coordinator/coordinator.ts";
import { inlineAnalyser } from "../../coordinator/reports/analyse.ts";
import type { Dependencies } from "../../coordinator/services.ts";
import type { WriterDeps } from "../../coordinator/wan/writer.ts";
import { CONTROL, STATE_QUERIES } from "../../events/requests/api.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { type Ask, asker } from "../../transport/ask.ts";
import type { Store } from "../../transport/store.ts";
import type { RackPlan } from "../synthetic/plan.ts";
import { Random } from "../synthetic/random.ts";
import { countOnHost, keepOnLeader, type LedgerStreams, storePast } from "./ledger.ts";
import { Network } from "./network.ts";
import type { Counted } from "./observations.ts";
import { Process } from "./process.ts";
import { VirtualStream } from "./streams.ts";
import { VirtualTime } from "./time.ts";
import { syntheticSampler } from "./virtual-host.ts";

export interface WorldOptions {
  seed: number;
  config: Config;
  eventsPerSnapshot?: number;
  /** The hosts that keep a ledger. */
  ledgerHosts?: string[];
  /** These may change what each new process is given. */
  wireCoordinator?(dependencies: Dependencies): Dependencies;
  wireAgent?(dependencies: AgentDeps, process: Process): AgentDeps;
  wireLedger?(dependencies: WriterDeps): WriterDeps;
  /** Hears every line that any process logs. */
  trace?(line: string): void;
}

export interface CoordinatorNode {
  process: Process;
  coordinator: Coordinator;
}

export interface HostNode {
  process: Process;
  plan: RackPlan;
  /** Of sample sets, and of triggers. */
  spools: Spool[];
  agent: Agent;
}

export interface Operator {
  process: Process;
  control: Ask<typeof CONTROL>;
  state: Ask<typeof STATE_QUERIES>;
}

export class World {
  readonly time = new VirtualTime();
  readonly random: Random;
  readonly network: Network;
  readonly streams: Record<keyof Store | keyof LedgerStreams, VirtualStream>;
  /** Each ledger period that a host has cut. */
  readonly counted: Counted[] = [];
  /** The newest process of each name. */
  readonly coordinators = new Map<string, CoordinatorNode>();
  readonly hosts = new Map<string, HostNode>();
  /** What any process logged as an error, or died of. */
  readonly errors: string[] = [];
  readonly #options: WorldOptions;
  #started = 0;

  constructor(options: WorldOptions) {
    this.#options = options;
    this.random = new Random(options.seed, "world");
    this.network = new Network(this.time, new Random(options.seed, "network"));
    const stream = (): VirtualStream => new VirtualStream(this.time, this.network);
    this.streams = {
      log: stream(),
      snapshots: stream(),
      samples: stream(),
      reports: stream(),
      records: stream(),
      rollups: stream(),
    };
    storePast(this.streams.records, options.ledgerHosts ?? []);
    const { samples, reports } = this.streams;
    samples.maxAgeMs = options.config.retention.samples / 1000;
    reports.maxAgeMs = options.config.retention.reports / 1000;
    this.network.onPublish = (subject, data) => {
      if (samples.available && !samples.full && subject.startsWith(SUBJECTS.samples(""))) samples.store(subject, data);
    };
  }

  note(line: string): void {
    this.#options.trace?.(`${(this.time.nowMs / 1000).toFixed(4).padStart(9)} ${line}`);
  }

  store(process: Process): Store {
    const { log, snapshots, samples, reports } = this.streams;
    return {
      log: log.client(process),
      snapshots: snapshots.client(process),
      samples: samples.client(process),
      reports: reports.client(process),
    };
  }

  startCoordinator(name: string): CoordinatorNode {
    const { config, eventsPerSnapshot, wireCoordinator = (same) => same, wireLedger = (same) => same } = this.#options;
    const process = new Process(this.time, name, this.coordinators.get(name)?.process.machine);
    const id = `${name}-${++this.#started}`;
    const own = { id, store: this.store(process), analyser: inlineAnalyser, config: () => config, eventsPerSnapshot };
    const dependencies = wireCoordinator({ ...this.#basics(process), ...own });
    const { disk } = process.machine;
    const coordinator = startCoordinator(
      dependencies,
      [keepOnLeader(dependencies, process, this.streams, wireLedger)],
      () => (disk.state === "well" ? null : `its disk is ${disk.state}`),
    );
    coordinator.done.catch((error: unknown) => this.errors.push(`${id} died: ${messageOf(error)}`));
    const node = { process, coordinator };
    this.coordinators.set(name, node);
    return node;
  }

  /** A host that ran before keeps its disk and its clock. */
  startHost(host: string, plan: RackPlan): HostNode {
    const { wireAgent = (same) => same, ledgerHosts } = this.#options;
    const process = new Process(this.time, host, this.hosts.get(host)?.process.machine);
    const basics = this.#basics(process);
    const spool = openSpool("spool", basics.log, undefined, undefined, process.machine.disk);
    const own = { host, rack: plan.rack, dutyCycle: 1, spool, sampler: syntheticSampler(plan, host, process.clock) };
    const deps = { ...basics, ...own };
    const ledger = ledgerHosts?.includes(host) ? countOnHost(deps, process, this.counted) : undefined;
    const wired = wireAgent({ ...deps, ledger }, process);
    const node = {
      process,
      plan,
      spools: wired.recorder ? [spool, wired.recorder.triggers] : [spool],
      agent: startAgent(wired),
    };
    this.hosts.set(host, node);
    return node;
  }

  startOperator(): Operator {
    const process = new Process(this.time, "operator");
    const bus = this.network.bus(process);
    return {
      process,
      control: asker(bus, process.clock, SUBJECTS.control, CONTROL),
      state: asker(bus, process.clock, SUBJECTS.stateQuery, STATE_QUERIES),
    };
  }

  /** A deposed leader that has not found out yet is among them. */
  leaders(): CoordinatorNode[] {
    return [...this.coordinators.values()].filter(({ process, coordinator }) => process.alive && coordinator.term());
  }

  #basics(process: Process): Pick<Dependencies, "bus" | "clock" | "random" | "log"> {
    const random = new Random(this.#options.seed, process.name, ++this.#started);
    return {
      bus: this.network.bus(process),
      clock: process.clock,
      random: () => random.next(),
      log: this.#log(process),
    };
  }

  #log({ name }: Process): Logger {
    const line = (fields: Record<string, unknown>, message: string): string =>
      `${name}: ${message} ${JSON.stringify(fields, (_, value) => (value instanceof Error ? value.stack : value))}`;
    const trace: Logger["info"] = (fields, message) => this.note(line(fields, message));
    return {
      ...(this.#options.trace ? { debug: trace, info: trace, warn: trace } : silentLogger),
      error: (fields, message) => this.errors.push(line(fields, message)),
    };
  }
}
