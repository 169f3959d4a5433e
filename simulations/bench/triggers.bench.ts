import { writeFileSync } from "node:fs";
import { loadavg } from "node:os";
import { dirname, join } from "node:path";
import { encodeJson } from "../../base/json.ts";
import { formatBytes } from "../../base/units.ts";
import type { AgentMessage } from "../../events/agent/messages.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import type { Bus } from "../../transport/bus.ts";
import { openConnection } from "../../transport/connection.ts";
import { waitFor } from "../lab/wait.ts";
import { median, type Row } from "./benchmark.ts";
import { addressOf, HOSTS_PER_RACK, hostName, makeTemplates, rackName, startHosts } from "./fleet/hosts.ts";
import { cpuSeconds, peakMemoryBytes, withRig } from "./fleet/rig.ts";
import { SPARE_RACK, timeCapture } from "./fleet/sweep.ts";

export const title =
  "92,000 virtual hosts that send summaries, with every rack triggering each second, in simulated traffic";

const RACKS = [SPARE_RACK, ...Array.from({ length: 999 }, (_, index) => rackName(index))];
const DIFFERENT_RACKS = 20;
const SENDERS = 8;
const WORKLOADS_PER_HOST = 4;
const SUMMARY_US = 60_000_000;
/** The budget is spent three times. */
const RUN_MS = 150_000;
const TICK_MS = 50;
const PATIENCE_MS = 1_800_000;

/** Each rack raises a trigger a second, and each host sends a summary in the first half of each minute. */
function startTrouble(bus: Bus): { sent: { triggers: number; summaries: number }; stop(): void } {
  const say = (message: AgentMessage): void => bus.publish(SUBJECTS.fromAgent(message.host), encodeJson(message));
  const sent = { triggers: 0, summaries: 0 };
  const hosts = RACKS.length * HOSTS_PER_RACK;
  const [startMs, firstPeriod] = [performance.now(), Math.floor((Date.now() * 1000) / SUMMARY_US) - 1];
  const timer = setInterval(() => {
    const seconds = (performance.now() - startMs) / 1000;
    for (; sent.triggers < seconds * RACKS.length; sent.triggers++) {
      const index = sent.triggers % RACKS.length;
      const rack = RACKS[index] ?? "";
      say({
        type: "trigger",
        host: hostName(rack, sent.triggers % HOSTS_PER_RACK),
        rack,
        triggerId: `t${sent.triggers}`,
        kind: "loss",
        atUs: Date.now() * 1000,
        lostPackets: Math.round(10 / (1 - Math.random())),
        senders: Array.from({ length: SENDERS }, (_, host) => addressOf((index + 1) % RACKS.length, host)),
      });
    }
    const periods = (seconds * 1e6) / SUMMARY_US;
    for (; sent.summaries < hosts * (Math.floor(periods) + Math.min(2 * (periods % 1), 1)); sent.summaries++) {
      const index = sent.summaries % RACKS.length;
      const rack = RACKS[index] ?? "";
      const tally = (times: number): Record<"bursts" | "lossyBursts" | "lostPackets", number> => ({
        bursts: 100 * times,
        lossyBursts: times,
        lostPackets: 5 * times,
      });
      say({
        type: "summary",
        host: hostName(rack, Math.floor(sent.summaries / RACKS.length) % HOSTS_PER_RACK),
        rack,
        startUs: (firstPeriod + Math.floor(sent.summaries / hosts)) * SUMMARY_US,
        periodUs: SUMMARY_US,
        coveredUs: SUMMARY_US,
        lossExact: true,
        ...tally(WORKLOADS_PER_HOST),
        workloads: Array.from({ length: WORKLOADS_PER_HOST }, (_, at) => ({
          workload: `k8s:team/job-${(index % 100) + 100 * at}`,
          ...tally(1),
        })),
      });
    }
  }, TICK_MS);
  return { sent, stop: () => clearInterval(timer) };
}

export function run(): Promise<Row[]> {
  const templates = makeTemplates(DIFFERENT_RACKS);
  return withRig(async ({ server, client, stateDir, startCoordinator }) => {
    process.env.RACKSCOPE_CONFIG = join(dirname(stateDir), "rackscope.yaml");
    writeFileSync(process.env.RACKSCOPE_CONFIG, 'recorder: { racks: "*" }\n');
    const coordinator = startCoordinator();
    delete process.env.RACKSCOPE_CONFIG;
    await waitFor("the coordinator", () => coordinator.loggedAtMs("ready"));
    const connection = await openConnection({ server: server.url }, "virtual hosts");
    const hosts = startHosts(connection.bus, RACKS, templates, true);
    let trouble: ReturnType<typeof startTrouble> | undefined;
    try {
      await waitFor("every host to join", hosts.allWelcomed, PATIENCE_MS);
      const calmMs: number[] = [];
      while (calmMs.length < 5) calmMs.push((await timeCapture(client)).reportMs);

      let logBytes = 0;
      client.connection.bus.subscribe(SUBJECTS.log, ({ data }) => {
        logBytes += data.length;
      });
      const { pid } = coordinator.child;
      const [startMs, cpuBefore] = [performance.now(), cpuSeconds(pid)];
      trouble = startTrouble(connection.bus);
      const busyMs: number[] = [];
      while (performance.now() - startMs < RUN_MS) busyMs.push((await timeCapture(client)).reportMs);
      const seconds = (performance.now() - startMs) / 1000;
      const { captured = 0, passed = {} } = (await client.state("status", {})).triggers ?? {};
      const passedOver = Object.values<number>(passed).reduce((sum, count) => sum + count, 0);
      const [peakBytes, worstMs] = [peakMemoryBytes(pid), Math.max(...busyMs)];
      return [
        {
          what: "Sent",
          measured: `${trouble.sent.triggers} triggers and ${trouble.sent.summaries} summaries in ${seconds.toFixed(0)} s`,
        },
        { what: "Episodes", measured: `${captured} captured, ${passedOver} passed over` },
        {
          what: "Coordinator's peak memory",
          measured: formatBytes(peakBytes),
          target: "under 1 GB",
          met: peakBytes < 1e9,
        },
        {
          what: "Coordinator's CPU time",
          measured: `${((cpuSeconds(pid) - cpuBefore) / seconds).toFixed(2)} of a core (load ${loadavg()[0]?.toFixed(1)})`,
        },
        {
          what: "The log's growth, with the person's captures",
          measured: `${formatBytes(logBytes / seconds)} a second`,
        },
        { what: "A person's capture, end to report, before the trouble", measured: `median ${median(calmMs)} ms` },
        {
          what: `A person's capture, end to report, worst of ${busyMs.length}`,
          measured: `${worstMs} ms (median ${median(busyMs)} ms)`,
          target: "at most 1 s",
          met: worstMs <= 1000,
        },
      ];
    } finally {
      trouble?.stop();
      hosts.stop();
      await connection.close();
    }
  });
}
