// A rack's history, for the questions that follow a report: in r1 the job train lost packets until an hour ago.
import { encodeJson } from "../base/json.ts";
import { formatTime } from "../base/units.ts";
import { Config } from "../config/config.ts";
import { encodeNote } from "../coordinator/reports/note.ts";
import { digestReport } from "../correlator/fleet/digest.ts";
import { newSettings } from "../events/reports/correlation.ts";
import { summarise } from "../events/reports/report.ts";
import { reportEvent } from "../events/reports/report-event.ts";
import { encodeSampleSet } from "../events/samples/codec.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { openStore } from "../transport/streams.ts";
import { startRig, until } from "./rack.fixture.ts";
import { countingHost, every, reportOf, wave } from "./sets.fixture.ts";
import { deliver, period, SITES } from "./wan.fixture.ts";

export const TRAIN = "slurm:ada/train";
export const HOSTILE = "<img src=x onerror=alert(1)>'%_\x1b[31m";
const HOSTS = ["h1", "h2", "h3", "h4"];
const MINUTE_US = 60_000_000;

/** Ten rounds of a job on four hosts. Each host loses `lost` of its packets in each, and a tenth as many of a bystander's. */
function setsOf({ lost, job = 7, bystander = "web", ...rest }) {
  const during = (value) => wave(2000, every(200, 20, 4, value));
  const once = (value) => wave(2000, every(200, 23, 1, value));
  const talks = [
    { task: `slurm:${job}`, address: "10.9.0.1", ingress: during(24_000), lost: once(lost) },
    { task: bystander, address: "10.9.0.2", ingress: wave(2000, [], 500), lost: once(lost / 10) },
  ];
  return HOSTS.map((name) => {
    const set = countingHost(name, talks, { series: { flows: during(20) }, ...rest });
    set.tasks[0].workload = TRAIN;
    return set;
  });
}

export async function startHistory() {
  const nowUs = Date.now() * 1000;
  const made = new Map();
  const rig = await startRig(SITES, async ({ connection }) => {
    const { reports } = await openStore(connection, Config.parse({}));
    async function publish(captureId, minutesAgo, traits, { rack = "r1", spread = [], absent = [], ...changes } = {}) {
      const key = JSON.stringify([traits, absent]);
      if (!made.has(key)) made.set(key, reportOf(setsOf(traits), { series: false, absent }));
      const startUs = nowUs - minutesAgo * MINUTE_US;
      const start = formatTime(startUs);
      const report = { ...made.get(key), captureId, rack, start, ...changes };
      const advice = { rack, hosts: HOSTS, nodes: HOSTS, asOf: start, spread };
      const event = reportEvent({ ...summarise(report), advice }, start);
      const window = { startUs, intervalUs: 1000, buckets: 2000 };
      const scope = { captureId, revision: 1, rack, window, absent, settings: newSettings() };
      const note = encodeNote({
        scope,
        samples: [],
        digest: digestReport(report),
        logSeqs: [1, 1],
        hostsLeftOut: true,
      });
      await reports.append(SUBJECTS.reports(rack), encodeJson(event), { id: event.id, note });
    }
    const advised = (rack, minutes) => ({
      workload: TRAIN,
      avoidRacks: [rack],
      reason: `${TRAIN} congested rack ${rack}.`,
      harm: 1,
      since: formatTime(nowUs),
      expiresAt: formatTime(nowUs + minutes * MINUTE_US),
      evidence: { captureIds: [], lossyBursts: 40, victims: ["web"] },
    });
    const cause = { kind: "trigger", trigger: "loss", host: "h1", at: formatTime(nowUs) };
    const absent = [{ host: "h5", ports: [], status: "missing", reasonCode: "no-answer", reason: "No answer." }];
    await publish("old", 3000, { lost: 20, job: 6, exact: false }, { absent });
    await publish(
      "elsewhere",
      200,
      { lost: 20, job: 8, bystander: HOSTILE },
      { rack: "r2", spread: [advised("r2", -5)] },
    );
    for (let i = 0; i < 6; i++) await publish(`before-${i}`, 115 - i * 10, { lost: 20 });
    await publish("triggered", 58, { lost: 20 }, { cause });
    for (let i = 0; i < 6; i++) await publish(`after-${i}`, 55 - i * 10, { lost: 0 }, { spread: [advised("r1", 60)] });
  });
  const rows = (task, bytes) => [
    ["ada", "python3", task, "egress", bytes],
    ["ada", "python3", task, "ingress", bytes / 10],
  ];
  await deliver(rig.bus, [
    period("nyc1", 0, [...rows("slurm:7", 5e6), ...rows("slurm:8", 1e6), ...rows("slurm:9", 9e6)]),
  ]);
  return rig;
}

/** Real captures, one in a rack of its own for each of `losses`, so that their samples are kept. */
export function captureLosing(rig, ...losses) {
  return Promise.all(
    losses.map(async (lost, index) => {
      const rack = `live${index}`;
      const peer = await rig.addHost(`${rack}-h`, rack, { holding: true });
      const { captureId } = await rig.client.requestCapture({ rack, intervalUs: 500, buckets: 2000 });
      const { window } = await until(() => peer.commands.filter(({ type }) => type === "arm").reduce((first) => first));
      const [set] = setsOf({ lost, captureId, rack, ...window });
      peer.deliver(encodeSampleSet({ ...set, host: `${rack}-h` }));
      await rig.client.waitForReport(captureId);
      return captureId;
    }),
  );
}
