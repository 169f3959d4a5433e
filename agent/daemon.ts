import { join } from "node:path";
import { systemClock } from "../base/clock.ts";
import { defaultStateDir } from "../base/daemon.ts";
import type { Health } from "../base/health.ts";
import type { Logger } from "../base/logger.ts";
import { token } from "../events/subjects.ts";
import type { Connection } from "../transport/connection.ts";
import { type Agent, startAgent } from "./agent.ts";
import { openSpool } from "./delivery/spool.ts";
import { correctedNowUs } from "./deps.ts";
import { AgentHealth } from "./health.ts";
import { DEFAULT_HISTORY_BYTES, DEFAULT_HISTORY_PERIOD_US, startHistory } from "./history/history.ts";
import { HistoryStore } from "./history/store.ts";
import { openHostSampler } from "./host-sampler.ts";
import { type HostOptions, samplerOptionsOf } from "./options.ts";
import { HostRecorder } from "./recorder/recorder.ts";
import { openLedger } from "./wan/ledger.ts";
import { DEFAULT_DUTY_CYCLE } from "./windows/duty-cycle.ts";

export interface AgentOptions extends HostOptions {
  nodeName?: string;
  stateDir?: string;
  dutyCycle?: number;
  history?: boolean;
  historyPeriod?: number;
  historySize?: number;
}

export type RunningAgent = Omit<Agent, "stop"> & { health(): Promise<Health>; stop(): Promise<void> };

/** Starts this host's agent, or throws where it cannot sample. `stop` leaves the connection open. */
export async function runAgent(
  options: AgentOptions,
  { bus }: Pick<Connection, "bus">,
  log: Logger,
): Promise<RunningAgent> {
  const settings = samplerOptionsOf(options);
  const { host, rack, clockShiftUs } = settings;
  const sampler = await openHostSampler(settings, log);
  // By host, so that a renamed host never delivers sets under a name that is no longer its own.
  const folder = join(options.stateDir ?? defaultStateDir("agent"), token(host).slice(0, 200));
  const store = await HistoryStore.open(join(folder, "history"), options.historySize ?? DEFAULT_HISTORY_BYTES);
  const spool = openSpool(join(folder, "spool"), log);
  const clock = { ...systemClock, nowUs: () => systemClock.nowUs() + clockShiftUs };
  const { nodeName, dutyCycle = DEFAULT_DUTY_CYCLE } = options;
  const shared = { host, rack, bus, random: Math.random, log };
  const ledger = openLedger({
    ...shared,
    clock: { ...clock, nowUs: () => correctedNowUs({ clock, sampler }) },
    folder: join(folder, "ledger"),
    cgroupRoot: sampler.cgroupRoot,
    namer: sampler.namer,
    kernel: sampler.kernel,
    nfs: sampler.nfs,
    refreshPorts: sampler.refreshPorts,
  });
  const recorder = await HostRecorder.open({ host, rack, log, sampler, folder: join(folder, "recorder") });
  const health = new AgentHealth(sampler, folder);
  const agent = startAgent({ ...shared, nodeName, dutyCycle, clock, sampler: health.sampler, spool, ledger, recorder });
  const periodUs = options.history === false ? null : (options.historyPeriod ?? DEFAULT_HISTORY_PERIOD_US);
  const stopHistory = startHistory({ host, bus, clock, random: Math.random, log, agent, store, periodUs });
  log.info(
    { host, rack, ports: sampler.ports(), clock: sampler.clock(), spooled: spool.ids().length },
    "agent started",
  );
  return {
    ...agent,
    health: async () => ({
      ...(await health.now()),
      ledger: ledger.trouble(),
      recorder: recorder.state() === "stopped" && !agent.settings()?.paused ? "the recorder has stopped" : null,
    }),
    async stop() {
      stopHistory();
      await Promise.all([ledger.stop(), recorder.close()]);
      agent.stop();
      sampler.close();
      log.info({ ...agent.stats() }, "agent stopped");
    },
  };
}
