// The agent's logic. It says hello until a leader welcomes it with its settings, and then obeys commands. An `arm` books
// a window with the recorder, or in a queue that lends the one sampler to each window in turn. The sample set goes to the
// spool, and is sent until the leader confirms it. Every message may be lost or repeated, so a repeat always gets the same
// answer. None of this does I/O of its own (see deps.ts), and daemon.ts puts it together with the real parts.
import { messageOf } from "../base/errors.ts";
import { decodeJson } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { newId } from "../base/names.ts";
import { AgentCommand, type AgentSettings } from "../events/agent/messages.ts";
import type { Reason, SampleSet } from "../events/samples/sample-set.ts";
import { type Grid, onGrid } from "../events/samples/window.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { type AgentDeps, correctedNowUs, type RecorderState } from "./deps.ts";
import { Presence } from "./presence.ts";
import { NewsReporter } from "./recorder/news.ts";
import { Captures } from "./windows/captures.ts";
import type { Booking } from "./windows/queue.ts";
import { PAUSED, STOPPED } from "./windows/refusals.ts";
import { Sources } from "./windows/sources.ts";

const LOCAL_LEAD_US = 300_000;

/** Counts are since the agent started. */
export interface AgentStats {
  /** Rack windows that were sampled. */
  windows: number;
  refusals: number;
  confirmed: number;
  /** Sample sets that left the spool unconfirmed. */
  lost: number;
  malformed: number;
  spoolSets: number;
  spoolBytes: number;
  clockErrorUs: number | null;
  recorder: RecorderState;
}

export interface Agent {
  stats(): AgentStats;
  /** Null until a coordinator has welcomed this host. */
  settings(): AgentSettings | null;
  /** Says hello now, as when the bus has just come up. */
  announce(): void;
  /** A window for the host's own history. Null where a rack window, a pause or the duty cycle was in its way. */
  sampleAlone(grid: Grid): Promise<SampleSet | null>;
  /** Refuses the windows that it still holds, and says goodbye. */
  stop(): void;
}

export function startAgent(deps: AgentDeps): Agent {
  const { bus, log, spool } = deps;
  const presence = new Presence(deps);
  const sources = new Sources(deps, () => presence.settings?.paused ?? false);
  const captures = new Captures(deps, sources);
  const reporter = deps.recorder && new NewsReporter(deps, deps.recorder, presence);
  let malformed = 0;
  let stopped = false;

  function dropWindows(refusal: Reason, spared: (booking: Booking) => boolean = () => false): void {
    for (const booking of sources.clear(spared)) {
      if (booking.local) booking.onYield();
      else captures.fail(booking.captureId, refusal);
    }
  }

  /** A coordinator has just spoken. */
  function flush(): void {
    captures.delivery.flush();
    reporter?.delivery.flush();
  }

  function obey(command: AgentCommand): void {
    switch (command.type) {
      case "welcome":
        if (!presence.settings) log.info({ host: deps.host, rack: deps.rack }, "joined the coordinator");
        deps.sampler.namer?.setRules(command.settings.names ?? []);
        presence.welcome(command.settingsId, command.settings);
        deps.ledger?.configure(command.settings);
        deps.recorder?.configure(command.settings);
        if (command.settings.paused)
          dropWindows(PAUSED, ({ local, window }) => !local && window.startUs <= correctedNowUs(deps));
        flush();
        break;
      case "rollcall":
        presence.rollcall(command.spreadMs);
        flush();
        break;
      case "arm":
        captures.arm(command, sources.refusalOf(command));
        break;
      case "confirm":
        captures.confirm(command.captureId, command.inReport);
        break;
      case "confirm-trigger":
        reporter?.confirm(command.triggerId);
        break;
      case "confirm-period":
        deps.ledger?.confirm(command.startUs);
    }
  }

  function read(data: Uint8Array): AgentCommand | null {
    try {
      if (data.length > LIMITS.messageBytes) throw new Error("The message is over 1 MB.");
      return decodeJson(AgentCommand, data);
    } catch (error) {
      malformed++;
      // A flood of them must not fill the log.
      if (malformed <= 100 || malformed % 1000 === 0) {
        log.warn({ error: messageOf(error), malformed }, "ignored a malformed message");
      }
      return null;
    }
  }

  const unsubscribe = bus.subscribe(SUBJECTS.toAgent(deps.host), ({ data }) => {
    const command = stopped ? null : read(data);
    if (command) obey(command);
  });
  presence.announce();

  return {
    stats: () => ({
      ...captures.counts,
      malformed,
      spoolSets: spool.ids().length,
      spoolBytes: spool.bytes(),
      recorder: deps.recorder?.state() ?? "off",
      clockErrorUs: deps.sampler.clock().errorUs,
    }),
    settings: () => presence.settings,
    announce: () => (stopped ? undefined : presence.announce()),
    sampleAlone: (grid) =>
      new Promise((resolve, reject) => {
        const window = { ...grid, startUs: onGrid(correctedNowUs(deps) + LOCAL_LEAD_US, grid.intervalUs) };
        if (stopped || !sources.canSpare(window)) return resolve(null);
        const captureId = newId(window.startUs, deps.random);
        sources.add({
          captureId,
          window,
          local: true,
          onYield: () => resolve(null),
          onSampled: resolve,
          onFailed: reject,
        });
      }),
    stop() {
      if (stopped) return;
      stopped = true;
      unsubscribe();
      dropWindows(STOPPED);
      captures.stop();
      reporter?.stop();
      presence.stop();
    },
  };
}
