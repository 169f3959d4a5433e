import { counted } from "../../../base/wording.ts";
import { startControlPlane, untilRecorded } from "../control-plane.ts";
import type { Lab } from "../lab.ts";
import { buildRack, type Host, joinRacks } from "../rack.ts";
import { shareBuffer, totalDrops } from "../shared-buffer.ts";
import { slurmJob, systemdService } from "../tasks.ts";
import { startWorkload } from "../traffic.ts";
import { waitFor } from "../wait.ts";
import type { Output, Progress } from "./scenario.ts";

const FLOWS_FROM_EACH = 60;
/** The port's share of the buffer holds under a third of all the answers. */
const ANSWER_BYTES = 5600;

export async function* unasked(lab: Lab, progress: Progress): AsyncIterable<Output> {
  progress("Building two racks");
  const web = buildRack(lab, { name: "web", hosts: 3 });
  const batch = buildRack(lab, { name: "batch", hosts: 2, number: 2 });
  joinRacks(web, batch);
  progress("Starting NATS, the coordinator and the agents");
  const [buffer, plane] = await Promise.all([
    shareBuffer(web),
    startControlPlane(lab, { config: { recorder: { racks: "*" } } }),
  ]);
  await plane.startAgents([...web.hosts, ...batch.hosts]);
  progress("Starting the tasks");
  const [victim, ...others] = web.hosts as [Host, ...Host[]];
  const answers = { task: systemdService("search"), hosts: [victim], sentBy: slurmJob(4127, "shards"), bytes: 0 };
  const shards = await Promise.all(
    batch.hosts.map((from) => startWorkload({ ...answers, from, flows: FLOWS_FROM_EACH })),
  );
  await startWorkload({ task: systemdService("backup"), hosts: others, from: web.remote, bytes: 1400, everyMs: 4 });
  await untilRecorded(plane, [batch.name, web.name]);

  progress("Waiting for trouble");
  let captureId: string | undefined;
  plane.client.subscribeReports(({ data }) => {
    if (data.cause?.kind === "trigger") captureId ??= data.captureId;
  }, web.name);
  await plane.client.connection.nats.flush();
  await Promise.all(shards.map((shard) => shard.burst(FLOWS_FROM_EACH * ANSWER_BYTES)));
  yield { report: await plane.client.waitForReport(await waitFor("a trigger", () => captureId), { series: true }) };
  const dropped = counted(totalDrops(await buffer.counters()), "packet");
  yield {
    text: `\nWhat the lab did: once, the job shards in the rack batch answered search on ${victim.name} with ${FLOWS_FROM_EACH * shards.length} flows at the same moment. The switch dropped ${dropped}. Nobody asked for this capture: the host's recorder saw the loss, and the coordinator looked back.`,
  };
}
