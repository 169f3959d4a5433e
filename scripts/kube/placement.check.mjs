// Simulated samples, and from there on real parts: NATS, the coordinator, the extender and kube-scheduler.
import { once } from "node:events";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { decodeSampleSet, encodeSampleSet } from "../../events/samples/codec.ts";
import { startRig, until } from "../../testing/rack.fixture.ts";
import { startCluster } from "./cluster.mjs";

const WORKLOAD = "k8s:default/train";
const PODS = 10;
// The contended rack has the larger nodes, so that the scheduler prefers it unless it is told otherwise.
const RACKS = { hot: 256, calm: 16 };
const nodesOf = (rack) => [1, 2, 3, 4].map((number) => `${rack}-${number}`);

const children = [];
let rig;
let extender;
let extenderUrl;
let cluster;

beforeAll(async () => {
  rig = await startRig();
  extender = rig.start("extender", "--listen", "127.0.0.1:0");
  extenderUrl = await until(() => /"url":"(.*?)"/.exec(extender.output.stderr)[1]);
  cluster = await startCluster(rig.folder, extenderUrl, children);
  for (const [rack, cpus] of Object.entries(RACKS)) {
    const capacity = { cpu: `${cpus}`, memory: `${cpus * 4}Gi`, pods: "110" };
    for (const name of nodesOf(rack)) await cluster.api("nodes", { metadata: { name }, status: { capacity } });
  }
  cluster.startScheduler();
});

afterAll(async () => {
  await Promise.all(children.map((child) => child.kill("SIGKILL") && once(child, "close")));
  await rig?.stop();
});

/** Makes pods named as a Deployment's are, and counts where they are bound. */
async function place(owner) {
  const racks = { hot: 0, calm: 0 };
  const containers = [{ name: "main", image: "none", resources: { requests: { cpu: "2", memory: "8Gi" } } }];
  for (let count = 0; count < PODS; count++) {
    const pod = { metadata: { generateName: `${owner}-7d9f8c6b5-` }, spec: { containers } };
    const { name } = (await cluster.api("namespaces/default/pods", pod)).metadata;
    const bound = async () => (await cluster.api(`namespaces/default/pods/${name}`)).spec.nodeName.split("-")[0];
    racks[await vi.waitFor(bound, { timeout: 90_000, interval: 50 })]++;
  }
  console.log(owner, racks);
  return racks;
}

test("with no advice, the workload's pods go to the rack with the larger nodes", async () => {
  expect(await place("train")).toEqual({ hot: PODS, calm: 0 });
});

test("after three lossy captures, they go to the other rack", async () => {
  const hosts = await Promise.all(
    nodesOf("hot").map((host) => rig.addHost(host, "hot", { lossy: true, holding: true })),
  );
  for (let count = 0; count < 3; count++) {
    const captured = rig.client.capture({ rack: "hot", buckets: 50 });
    for (const host of hosts) {
      await until(() => expect(host.held).toHaveLength(1));
      const set = decodeSampleSet(host.held.pop());
      const tasks = set.tasks.map((task) => ({ ...task, task: WORKLOAD, workload: WORKLOAD }));
      host.deliver(encodeSampleSet({ ...set, tasks }));
    }
    await captured;
  }
  await until(async () => expect(await (await fetch(`${extenderUrl}/healthz`)).json()).toMatchObject({ workloads: 1 }));
  console.log((await rig.run("advice")).stdout);
  expect(await place("train")).toEqual({ hot: 0, calm: PODS });
});

test("another workload's pods are not steered", async () => {
  expect(await place("web")).toEqual({ hot: PODS, calm: 0 });
});

test("with the extender down, pods are still placed", async () => {
  await extender.stop("SIGKILL");
  expect(await place("train")).toEqual({ hot: PODS, calm: 0 });
});
