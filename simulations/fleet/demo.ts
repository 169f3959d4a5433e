import { decodeJson } from "../../base/json.ts";
import { Config } from "../../config/config.ts";
import { inlineAnalyser, type Revision } from "../../coordinator/reports/analyse.ts";
import { Report } from "../../events/reports/report.ts";
import { type Cause, planRack } from "../synthetic/plan.ts";
import { World } from "./world.ts";

const SEED = 1;
const HOSTS = 16;

/** One capture of a simulated rack, by the real coordinator and agents on virtual time. It needs only Node. */
export async function simulatedDemo(cause: Cause = "noisy-neighbour"): Promise<Report> {
  let revision: Revision | undefined;
  const summary: typeof inlineAnalyser.summary = (asked) => {
    revision = asked;
    return inlineAnalyser.summary(asked);
  };
  const world = new World({
    seed: SEED,
    config: Config.parse({}),
    wireCoordinator: (dependencies) => ({ ...dependencies, analyser: { ...inlineAnalyser, summary } }),
  });
  const plan = planRack({ seed: SEED, rack: "simulated", hosts: HOSTS, cause });
  world.startCoordinator("coordinator");
  for (const host of plan.hosts) world.startHost(host, plan);
  await world.time.run(5000);
  await Promise.all([world.startOperator().control("capture", { rack: plan.rack }), world.time.run(5000)]);
  if (!revision) throw new Error("The simulated capture was not reported");
  const { summary: published } = await inlineAnalyser.summary(revision);
  return decodeJson(Report, await inlineAnalyser.detail({ ...revision, series: true, published }));
}
