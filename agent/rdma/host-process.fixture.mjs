// A host's sampler and recorder, in a namespace whose /sys has a made RDMA port. Its counters move once, within a window.
// It prints when they moved, and the port as the window, the recorder and then the recorder's files give it.
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { openHostSampler } from "../../dist/agent/host-sampler.js";
import { HostRecorder } from "../../dist/agent/recorder/recorder.js";
import { soon } from "../../dist/agent/windows/soon.js";
import { silentLogger as log } from "../../dist/base/logger.js";
import { describeRdma } from "../../dist/correlator/rdma.js";
import { addRdmaDevice } from "../../dist/simulations/synthetic/rdma-sysfs.js";

const [cgroupRoot, folder] = process.argv.slice(2);
const set = addRdmaDevice(join(folder, "class/infiniband"), "mlx5_0", "mlx5", { "gid_attrs/ndevs/0": "eth0" });
const place = { host: "h1", rack: "r1" };
const options = { ...place, interface: ["eth0"], linkSpeed: 1e9, cgroupRoot, clockError: 100, clockShiftUs: 0 };
const sampler = await openHostSampler(options, log);
const recorder = await HostRecorder.open({ ...place, log, sampler, folder: join(folder, "recorder") });
const triggers = { lostPackets: null, contendingPorts: null, stallUs: null };
const started = new Promise((stateChanged) => recorder.listen({ news() {}, stateChanged }));
recorder.configure({ recorder: { keepUs: 3600e6, sizeBytes: 1e9, summaryUs: 60e6, cooldownUs: 0, triggers } });
await started;

let startUs = 0;
const windowOf = (intervalUs) => ({ startUs, intervalUs, buckets: 1e6 / intervalUs });
const { sampled } = await soon(async (leadMs) => {
  startUs = (Date.now() + leadMs) * 1000;
  const sampled = sampler.sample("c", windowOf(100), new AbortController().signal);
  await Promise.race([sampled, delay(leadMs + 200)]);
  return { sampled };
});
const fromUs = Date.now() * 1000 - startUs;
set({ "counters/port_rcv_data": 2 ** 31, "hw_counters/np_ecn_marked_roce_packets": 12 });
const toUs = (Date.now() + 1) * 1000 - startUs;
const sets = [await sampled, await recorder.read("c", windowOf(1000))];
await recorder.close();
sets.push(await recorder.read("c", windowOf(5000)));
sampler.close();
process.stdout.write(JSON.stringify({ fromUs, toUs, ports: sets.flatMap(describeRdma) }));
