import { type Cancel, every, jittered } from "../../base/clock.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import { AGENT_API, type HistoryState } from "../../events/agent/api.ts";
import { readableIn } from "../../events/samples/codec.ts";
import { DEFAULT_GRID } from "../../events/samples/window.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { serve } from "../../transport/rpc.ts";
import type { Agent } from "../agent.ts";
import type { AgentDeps } from "../deps.ts";
import type { HistoryStore } from "./store.ts";

export const DEFAULT_HISTORY_PERIOD_US = 600_000_000;
export const DEFAULT_HISTORY_BYTES = 256_000_000;

const INTERVALS_US = [100, 1000, 10_000];
const EXPIRY_PERIOD_MS = 3_600_000;

export interface HistoryDeps extends Pick<AgentDeps, "host" | "bus" | "clock" | "random" | "log"> {
  agent: Pick<Agent, "sampleAlone">;
  store: HistoryStore;
  /** The mean time between runs, or null to serve old runs and take no new ones. */
  periodUs: number | null;
}

/** Samples this host on a schedule of its own, and answers `rackscope history`. */
export function startHistory({ host, bus, clock, random, log, agent, store, periodUs }: HistoryDeps): Cancel {
  let state: HistoryState = periodUs === null ? "off" : "recording";
  let runs = 0;
  let stopped = false;
  let cancel: Cancel = () => {};

  function schedule(): void {
    if (!stopped && periodUs !== null) cancel = clock.after(jittered(periodUs / 1000, random), run);
  }

  /** Runs name users and their jobs, so they go after a week even where no new ones are taken. */
  function expire(): void {
    store.expire(clock.nowUs()).catch((error: unknown) => {
      log.warn({ error: messageOf(error) }, "could not remove an old run");
    });
  }

  async function run(): Promise<void> {
    try {
      await store.makeRoom();
      const intervalUs = INTERVALS_US[runs % INTERVALS_US.length] ?? DEFAULT_GRID.intervalUs;
      const set = await agent.sampleAlone({ ...DEFAULT_GRID, intervalUs }).catch((error: unknown) => {
        log.warn({ error: messageOf(error) }, "a run of the host's own history failed");
      });
      runs++;
      if (set) await store.add(set);
      if (state === "no-room") log.info({}, "history has room again");
      state = "recording";
    } catch (error) {
      const remedy = "Free some space under --state-dir. Captures go on meanwhile.";
      if (state !== "no-room") log.warn({ error: messageOf(error), remedy }, "history has stopped");
      state = "no-room";
    }
    schedule();
  }

  const unsubscribe = serve(
    bus,
    SUBJECTS.agentApi(host),
    AGENT_API,
    {
      history: ({ sinceUs }) => ({ state, runs: store.list(sinceUs, clock.nowUs()) }),
      async historyRun({ captureId, sampleFormat }) {
        const bytes = await store.read(captureId);
        if (bytes) return { sampleSet: Buffer.from(readableIn(sampleFormat, bytes)).toString("base64") };
        const remedy = `List its runs with: rackscope history ${host}`;
        throw new RackscopeError("unknown-run", `${host} has no run ${captureId}.`, remedy);
      },
    },
    (error) => log.warn({ error: messageOf(error) }, "could not answer a request"),
  );
  expire();
  const stopExpiring = every(clock, EXPIRY_PERIOD_MS, expire);
  schedule();
  return () => {
    stopped = true;
    cancel();
    stopExpiring();
    unsubscribe();
  };
}
