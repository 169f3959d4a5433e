import type { SampleSet } from "../../events/samples/sample-set.ts";
import { toSparse } from "../../events/samples/sparse.ts";
import { Random } from "./random.ts";

const DEPLOYMENTS = 120;
/** The share of buckets in which a pod receives anything. */
const BUSY_SHARE = 0.1;

/** Fills a simulated host up to `tasks` tasks, with small pods that each receive a packet or two from one peer. */
export function withPods(set: SampleSet, tasks: number): SampleSet {
  const random = new Random(tasks, set.host);
  const result = structuredClone(set);
  const [port] = result.ports;
  const total = port?.series.ingressBytes;
  if (!port || !total || !result.tasks) return result;
  while (result.tasks.length < tasks) {
    const deployment = random.whole(1, DEPLOYMENTS);
    const workload = `pod:shop/service-${deployment}`;
    const task = `${workload}-7d9c6b5f4-${random.whole(36 ** 4, 36 ** 5 - 1).toString(36)}`;
    const ingress = total.map(() => (random.chance(BUSY_SHARE) ? random.whole(66, 3000) : 0));
    for (const [bucket, bytes] of ingress.entries()) (total[bucket] as number) += bytes;
    result.tasks.push({ task, workload, user: null, egressBytes: 0, ingress });
    result.conversations?.push({
      interface: port.interface,
      task,
      address: `203.0.113.${deployment}`,
      egressBytes: 0,
      resentBytes: 0,
      lossExact: true,
      ingress: toSparse(ingress),
      lost: toSparse([]),
    });
  }
  return result;
}
