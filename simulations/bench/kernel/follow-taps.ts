// Runs in a lab's namespace, and times how long a window takes to follow the taps that it is given.
import { setTimeout as delay } from "node:timers/promises";
import { openSampler } from "../../../bpf/index.ts";
import { requireLink } from "../../../bpf/links.ts";
import { openWindow } from "./yardstick.ts";

const [cgroupRoot = "", ...names] = process.argv.slice(2);
const sampler = openSampler({ interfaces: ["lo"], cgroupRoot });
sampler.setTaps(names.map((name) => ({ name, ifindex: requireLink(name).ifindex, isMacvtap: false, holder: null })));
sampler.arm(openWindow());
const startMs = performance.now();
let stallMs = 0;
while (!sampler.taps().every(({ isFollowed }) => isFollowed)) {
  const refusal = sampler.taps().find((tap) => tap.refusal)?.refusal;
  if (refusal) throw refusal;
  const beforeMs = performance.now();
  await delay(1);
  stallMs = Math.max(stallMs, performance.now() - beforeMs);
}
console.log(JSON.stringify({ allMs: performance.now() - startMs, stallMs }));
sampler.close();
