import { encodeJson } from "../base/json.ts";
import { formatTime } from "../base/units.ts";

export const HOUR_US = 3600e6;
export const nodesOf = (rack, count = 4) => Array.from({ length: count }, (_, index) => `${rack}n0${index + 1}`);

/** As much of a report event as a scheduler reads. `harms` has a harm for each workload to spread. */
export function adviceEvent(rack, harms = {}, { atUs = Date.now() * 1000, nodes = nodesOf(rack), id = "c:1" } = {}) {
  const spread = Object.entries(harms).map(([workload, harm]) => ({
    workload,
    avoidRacks: [rack],
    reason: `${workload} congested ${rack}.`,
    harm,
    since: formatTime(atUs),
    expiresAt: formatTime(atUs + 6 * HOUR_US),
    evidence: { captureIds: ["c"], lossyBursts: 1, victims: [] },
  }));
  const advice = { rack, hosts: nodes.map((node) => `${node}.example`), nodes, asOf: formatTime(atUs), spread };
  return encodeJson({ type: "rackscope.report.v1", id, data: { rack, advice, fromLaterRelease: true } });
}

export const pod = (name, namespace = "ml") => ({ metadata: { name, namespace } });
