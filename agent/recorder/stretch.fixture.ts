import { toSparse } from "../../events/samples/sparse.ts";
import { CLOCK, PORT } from "../sample-set.fixture.ts";

export const START_US = 1_800_000_000_000_000;

/** `talks` are `[task, address, bytes by bucket, packets lost by bucket]`. A bucket of over 62,500 bytes is a burst. */
export function stretch(tick, buckets, talks = [], { run = "a", after = "start", stepUs = 0, ...more } = {}) {
  const dense = (values = {}) => Uint32Array.from({ length: buckets }, (_, at) => values[at] ?? 0);
  const total = (column) => dense().map((_, at) => talks.reduce((sum, talk) => sum + (talk[column]?.[at] ?? 0), 0));
  const startUs = START_US + tick * 1000 + stepUs;
  const tcp = talks.length > 0;
  const port = {
    ...PORT,
    nic: { dropped: 0, missed: 0, crcErrors: null },
    sawTcp: tcp,
    series: { ingressBytes: total(2), flows: total(2).map(Boolean), ...(tcp && { lostPackets: total(3) }) },
    ...(tcp && { loss: { exact: true, evidence: ["ip-id"] } }),
    ...more.port,
  };
  const set = {
    ...{ captureId: run, host: "h1", rack: "r1", origin: "measured", startUs, intervalUs: 1000, buckets },
    clock: { ...CLOCK, ...more.clock },
    ports: [port],
    tasks: [...new Set(talks.map(([task]) => task))].map((task) => {
      return { task, workload: task.split("/")[0], user: null, egressBytes: 0, ingress: new Uint32Array() };
    }),
    conversations: talks.map(([task, address, ingress, lost]) => ({
      ...{ interface: PORT.interface, task, address, egressBytes: 0, resentBytes: 0, lossExact: true },
      ...{ ingress: toSparse(dense(ingress)), lost: toSparse(dense(lost)) },
    })),
  };
  return { run, after, tick, startUs, buckets, set };
}
