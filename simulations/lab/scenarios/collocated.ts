import { startControlPlane } from "../control-plane.ts";
import { buildRack } from "../rack.ts";
import { slurmJob, systemdService } from "../tasks.ts";
import { startWorkload } from "../traffic.ts";
import type { Scenario } from "./scenario.ts";

export const collocated: Scenario = async function* (lab, progress) {
  progress("Building a rack of 6 hosts");
  const rack = buildRack(lab, { name: "demo", hosts: 6 });
  progress("Starting NATS, the coordinator and the agents");
  const plane = await startControlPlane(lab);
  await plane.startAgents(rack.hosts);
  progress("Starting the tasks");
  const from = rack.remote;
  await Promise.all([
    startWorkload({
      task: slurmJob(4127, "train"),
      hosts: rack.hosts.slice(0, 5),
      from,
      bytes: 150_000,
      flows: 5,
      everyMs: 200,
    }),
    startWorkload({ task: systemdService("backup"), hosts: rack.hosts, from, bytes: 5600, everyMs: 4 }),
  ]);
  progress("Capturing");
  yield { report: await plane.client.capture({ rack: rack.name }, { series: true }) };
};
