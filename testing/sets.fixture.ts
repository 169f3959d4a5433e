// Sample sets for tests, on 200 Mbit/s ports with 1 ms buckets unless they say otherwise.

import { correlate } from "../correlator/correlate.ts";
import { newSettings } from "../events/reports/correlation.ts";
import { toSparse } from "../events/samples/sparse.ts";

export const LINE = 25_000;
export const START_US = 1_800_000_000_000_000;

export function clock(errorUs, server = null, status = "synchronised") {
  return { source: "chrony", status, offsetUs: 0, errorUs, server };
}

/** `spans` are [start, length, bytes in each bucket], on top of `base`. */
export function wave(buckets, spans = [], base = 0) {
  const values = new Uint32Array(buckets).fill(base);
  for (const [start, length, bytes = LINE] of spans) {
    for (let i = start; i < Math.min(buckets, start + length); i++) values[i] += bytes;
  }
  return values;
}

/** The same span, `count` times. */
export function every(period, first, length, bytes = LINE, count = Math.floor(2000 / period)) {
  return Array.from({ length: count }, (_, i) => [first + i * period, length, bytes]);
}

/** A host with one port. Its ingress is the sum of `tasks`, unless `ingress` is given. */
export function host(name, { tasks, ingress, series = {}, port = {}, ...rest }) {
  const named = Object.entries(tasks ?? {}).map(([task, bytes]) => {
    return { task, workload: task, user: null, egressBytes: 0, ingress: Uint32Array.from(bytes) };
  });
  const ingressBytes = Uint32Array.from(
    ingress ?? named[0].ingress.map((_, i) => named.reduce((sum, task) => sum + task.ingress[i], 0)),
  );
  const buckets = ingressBytes.length;
  const all = { ingressBytes, ingressRetransmitBytes: wave(buckets), ...series };
  return {
    captureId: "c1",
    host: name,
    rack: "r1",
    origin: "measured",
    startUs: START_US,
    intervalUs: 1000,
    buckets,
    clock: clock(10),
    ports: [
      { interface: "eth0", switch: "r1", linkBitsPerSecond: 200e6, nic: null, sawTcp: true, series: all, ...port },
    ],
    tasks: tasks ? named : null,
    ...rest,
  };
}

/** A host that counts loss and peers. Each of `talks` is { task, address, ingress, lost, egress }, with dense series. */
export function countingHost(name, talks, { exact = true, series = {}, ...rest } = {}) {
  const total = (some, key) => wave(2000).map((_, i) => some.reduce((sum, talk) => sum + (talk[key]?.[i] ?? 0), 0));
  const tasks = Object.fromEntries(
    talks.map(({ task }) => [
      task,
      total(
        talks.filter((talk) => talk.task === task),
        "ingress",
      ),
    ]),
  );
  const conversations = talks.map(({ ingress = [], lost = [], egress, ...talk }) => ({
    interface: "eth0",
    egressBytes: 0,
    resentBytes: 0,
    lossExact: exact,
    ...talk,
    ...(egress && { egress: toSparse(egress), egressBytes: egress.reduce((sum, bytes) => sum + bytes, 0) }),
    ingress: toSparse(ingress),
    lost: toSparse(lost),
  }));
  const port = { loss: { exact, evidence: [exact ? "ip-id" : "sequence"] } };
  return host(name, { tasks, conversations, port, series: { lostPackets: total(talks, "lost"), ...series }, ...rest });
}

export function reportOf(sets, { settings = {}, series = true, ...scope } = {}) {
  const { startUs, intervalUs, buckets } = sets[0] ?? { startUs: START_US, intervalUs: 1000, buckets: 10 };
  const defaults = {
    captureId: "c1",
    revision: 1,
    rack: sets[0]?.rack ?? "r1",
    window: { startUs, intervalUs, buckets },
    absent: [],
  };
  return correlate({ ...defaults, ...scope, settings: newSettings(settings) }, sets, { series });
}
