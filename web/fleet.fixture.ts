// The simulated fleet that the page's tests share.
import { expect } from "vitest";
import { until } from "../testing/rack.fixture.ts";
import { clock, countingHost, every, wave } from "../testing/sets.fixture.ts";

export const hostName = (index) => `ip-10-0-12-${index}.ec2.internal`;
/** Of the rack `big`, by what is special about each. */
export const HOSTS = { idle: 2, dead: 3, dark: 4, adrift: 5, crowded: 6, aggregator: 80 };
export const CULPRIT = "slurm:ada/aggregate";
export const SMALL_RACKS = 101;

/** Twenty incasts from two senders. The one at 1,220 ms is the shortest, and loses by far the most. */
function aggregator(name) {
  const spans = (bytes) =>
    every(100, 20, 6, bytes).map(([start, length]) => [start, start === 1220 ? 4 : length, bytes]);
  const lost = wave(2000, [...every(100, 22, 1, 5), [1222, 1, 95]]);
  const talks = [
    { task: CULPRIT, address: "10.9.0.1", ingress: wave(2000, spans(18_000)), lost },
    { task: CULPRIT, address: "10.9.0.2", ingress: wave(2000, spans(6000)) },
  ];
  return countingHost(name, talks, { series: { flows: wave(2000, spans(38), 2) } });
}

function setOf(index) {
  const name = hostName(index);
  const steady = (task, bytes) => ({ task, address: "10.9.0.9", ingress: wave(2000, [], bytes) });
  if (index === HOSTS.aggregator) return aggregator(name);
  if (index === HOSTS.idle) return countingHost(name, [steady("none", 0)]);
  if (index === HOSTS.adrift) return countingHost(name, [steady("none", 0)], { clock: clock(null) });
  if (index === HOSTS.crowded) return countingHost(name, [steady("the-smallest-task", 500)]);
  const set = countingHost(
    name,
    index === HOSTS.dark ? [steady("none", 0)] : [steady("everywhere", 3000), steady(`service-${index % 8}`, 1000)],
  );
  if (index === HOSTS.dark) set.ports[0].linkDown = true;
  return set;
}

/** Adds and captures a rack of 92 hosts, one with 2 agents on its 16 hosts, one that refuses, and many of one host. */
export async function addFleet(rig) {
  const refusal = { reasonCode: "duty-cycle", reason: "It has sampled enough." };
  const big = Array.from({ length: 92 }, (_, i) => {
    const sample = ({ captureId, rack, startUs }) => ({
      ...setOf(i + 1),
      captureId,
      rack,
      startUs,
      origin: "simulated",
    });
    return rig.addHost(hostName(i + 1), "big", i + 1 === HOSTS.dead ? { refusal } : { sample });
  });
  const small = Array.from({ length: SMALL_RACKS }, (_, i) => rig.addHost(`small${i}`, `small${i}`));
  await Promise.all([
    ...big,
    ...small,
    rig.addHost("thin1", "thin"),
    rig.addHost("thin2", "thin"),
    rig.addHost("shy1", "shy", { refusal }),
  ]);
  const lesser = ["thin", "shy", ...small.map((_, i) => `small${i}`)].map((rack) => ({ rack, buckets: 20 }));
  // In turn, since a hundred clients that ask and poll at once may outlast their patience on a busy machine.
  const ids = [];
  for (const request of [{ rack: "big" }, ...lesser]) ids.push((await rig.client.requestCapture(request)).captureId);
  await rig.client.waitForReport(ids[0]);
  await until(async () => expect(await rig.client.state("pending", {})).toEqual([]));
  await rig.client.waitForReport(ids.at(-1));
  return ids[0];
}
