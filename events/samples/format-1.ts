// The head is JSON, and lists each port's series by name. The arrays are each port's series in that order, and then
// each task's ingress. All have one cell for each bucket. It has no room for loss, peers or RDMA, so writing drops them.
import { z } from "zod";
import { decodeJson, encodeJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { checkLength, type SampleFormat } from "./envelope.ts";
import { PortHead, SampleHead } from "./sample-set.ts";

const NAMES = [
  "ingressBytes",
  "egressBytes",
  "ingressEcnBytes",
  "ingressRetransmitBytes",
  "egressRetransmitBytes",
  "ingressCrossSiteBytes",
  "egressCrossSiteBytes",
  "flows",
] as const;

const StoredPort = PortHead.omit({ loss: true }).extend({ series: z.array(z.enum(NAMES)).max(NAMES.length) });
const Head = SampleHead.omit({ conversations: true, addresses: true, rdma: true }).extend({
  ports: z.array(StoredPort).min(1).max(LIMITS.portsPerHost),
});

export const FORMAT_1: SampleFormat = {
  write(set) {
    const ports = set.ports.map((port) => ({ ...port, series: NAMES.filter((name) => port.series[name]) }));
    const arrays = [
      ...set.ports.flatMap((port) => NAMES.flatMap((name) => port.series[name] ?? [])),
      ...(set.tasks ?? []).map((task) => task.ingress),
    ];
    return {
      head: encodeJson(Head.parse({ ...set, ports })),
      arrays: arrays.map((array) => checkLength(array, set.buckets)),
    };
  },

  read(bytes, portsOnly) {
    const head = { ...decodeJson(Head, bytes), ...(portsOnly && { tasks: null }) };
    const count = head.ports.reduce((sum, port) => sum + port.series.length, head.tasks?.length ?? 0);
    return {
      head,
      lengths: Array(count).fill(head.buckets),
      finish(arrays) {
        const next = (): Uint32Array => arrays.shift() as Uint32Array;
        const ports = head.ports.map((port) => ({
          ...port,
          series: Object.fromEntries(port.series.map((name) => [name, next()])),
        }));
        return { ...head, ports, tasks: head.tasks?.map((task) => ({ ...task, ingress: next() })) ?? null };
      },
    };
  },
};
