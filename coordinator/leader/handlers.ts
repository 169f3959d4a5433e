import { formatTime } from "../../base/units.ts";
import type { CONTROL, STATE_QUERIES } from "../../events/requests/api.ts";
import { episodeCounts } from "../../state-machines/episodes.ts";
import { type Capture, findCapture } from "../../state-machines/log-state.ts";
import type { Handlers } from "../../transport/rpc.ts";
import type { Presence } from "../agents/presence.ts";
import type { Writer } from "../log/writer.ts";
import type { Services } from "../services.ts";
import type { Recalls } from "./recalls.ts";
import { cancelCapture, progressOf, requestCapture } from "./requests.ts";
import { forget, hostRows, hostsOf, rackNames } from "./roster.ts";
import { cancelSweep, resolvePlan, startSweep, sweepProgress } from "./sweeps.ts";

export function controlHandlers(services: Services, writer: Writer, presence: Presence): Handlers<typeof CONTROL> {
  const { config, random } = services;
  return {
    capture: (request) => writer.submit((entry) => requestCapture(entry, config(), random, request)),
    async cancelCapture({ captureId }) {
      await writer.submit((entry) => cancelCapture(entry, config(), captureId));
      return {};
    },
    async forget({ host }) {
      await writer.submit((entry) => forget(entry, host));
      presence.forget(host);
      return {};
    },
    async pause({ reason, by }) {
      await writer.submit(({ state, emit }) => state.paused ?? emit({ type: "fleet.paused", reason, by }));
      return {};
    },
    async resume({ by }) {
      await writer.submit(({ state, emit }) => state.paused && emit({ type: "fleet.resumed", by }));
      return {};
    },
    startSweep: ({ schedule, plan, key, by }) =>
      writer.submit((entry) => {
        const sweepId = startSweep(entry, config(), random, resolvePlan(config(), schedule, plan), key, by);
        return sweepProgress(entry.state, sweepId);
      }),
    cancelSweep: ({ sweepId }) => writer.submit((entry) => cancelSweep(entry, sweepId)),
  };
}

/** Queries take their turn with commands, so an answer never shows what the log then refuses. */
export function stateHandlers(
  { id, config }: Services,
  writer: Writer,
  presence: Presence,
  recalls: Recalls,
): Handlers<typeof STATE_QUERIES> {
  /** Its first report is out, and one with its senders' side is moments away. */
  const isGainingSenders = ({ value, context }: Capture): boolean =>
    context.published === 1 && (recalls.isComing(context) || (value !== "reported" && context.farSamples.length > 0));
  return {
    status: () =>
      writer.submit(({ state }) => ({
        leader: id,
        paused: state.paused && { reason: state.paused.reason, since: formatTime(state.paused.atUs) },
        racks: rackNames(state, config()).map((rack) => ({ rack, hosts: hostsOf(state, config(), rack).length })),
        triggers: episodeCounts(state.episodes),
      })),
    hosts: ({ rack }) => writer.submit(({ state }) => hostRows(state, config(), presence, rack)),
    pending: ({ captureId, rack, withSenders }) =>
      writer.submit(({ state }) =>
        (captureId === undefined ? [...state.active.values()] : [findCapture(state, captureId) ?? []].flat())
          .filter((capture) => capture.context.published === 0 || (withSenders && isGainingSenders(capture)))
          .filter(({ context }) => (rack ?? context.rack) === context.rack)
          .map(progressOf),
      ),
    sweeps: () => writer.submit(({ state }) => [...state.sweeps.keys()].map((key) => sweepProgress(state, key))),
  };
}
