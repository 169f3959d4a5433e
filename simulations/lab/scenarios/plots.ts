// Links run at 200 Mbit/s unless they are slowed. A bucket always holds 25 KB, and more than half of that is a burst.
import { shape } from "../link.ts";
import type { Host, Rack } from "../rack.ts";
import { DEFAULT_BUFFER, PORT_QUEUE_BYTES } from "../shared-buffer.ts";
import { slurmJob, systemdService } from "../tasks.ts";
import { block } from "../wait.ts";
import type { Plot, Workload } from "./stage.ts";

/** About 11 Mbit/s to each host, in packets too small and far apart to make a burst. */
const backup = (hosts: Host[]): Workload => ({ task: systemdService("backup"), hosts, bytes: 5600, everyMs: 4 });

/** As much, in thin flows, so that one that has timed out has little to catch up on. */
const replication = (hosts: Host[]): Workload => ({
  task: systemdService("replica"),
  hosts,
  bytes: 8400,
  flows: 6,
  everyMs: 6,
});

/** One port's share of the buffer holds a round of this; the share of one of four or more does not. */
export const training = (hosts: Host[]): Workload => ({
  task: slurmJob(4127, "train"),
  hosts,
  bytes: 140_000,
  flows: 7,
  everyMs: 200,
});

const collocated: Plot = {
  story:
    "the job train received 140 KB on 5 hosts at once, 5 times a second, while backup steadily moved more on all 6.",
  hosts: 6,
  workloads: ({ hosts }) => [training(hosts.slice(0, 5)), backup(hosts)],
};

const bufferShare: Plot = {
  story: "the job train burst on 4 hosts at once, and rackscope.yaml gave the switch's buffer and alpha.",
  hosts: 4,
  slowdown: 2,
  config: { switches: { default: { alpha: DEFAULT_BUFFER.alpha, buffer: `${DEFAULT_BUFFER.bufferBytes}B` } } },
  workloads: ({ hosts }) => [training(hosts)],
};

const noisyNeighbour: Plot = {
  story: "search burst on host 2, and every third time the job shuffle had just filled the buffer from host 1.",
  hosts: 3,
  buffer: { alpha: 4 },
  workloads: ({ hosts }) => [
    { task: slurmJob(5230, "shuffle"), hosts: hosts.slice(0, 1), bytes: 322_000, flows: 23, everyMs: 120 },
    { task: systemdService("search"), hosts: hosts.slice(1, 2), bytes: 196_000, flows: 14, everyMs: 40, offsetMs: 1 },
  ],
};

const incast: Plot = {
  story: "120 flows answered the service aggregator on host 1 at once, 10 times a second.",
  hosts: 3,
  buffer: { ecnBytes: 15_000 },
  slowdown: 4,
  prepare: ({ remote }) => remote.sysctl({ "ipv4/tcp_ecn": 1 }),
  workloads: ({ hosts }) => [
    { task: systemdService("aggregator"), hosts: hosts.slice(0, 1), bytes: 120 * 1400, flows: 120, everyMs: 100 },
    { ...backup(hosts.slice(1)), everyMs: 16 },
  ],
};

const senders: Plot = {
  story: "the job map answered reduce on host 1 from hosts 2, 3 and 4 at once, with 30, 18 and 12 flows.",
  hosts: 4,
  slowdown: 4,
  prepare: ({ hosts }) => hosts.forEach(releasePackets),
  workloads: ({ hosts: [receiver, ...others] }) =>
    others.map((from, index) => {
      const flows = [30, 18, 12][index] as number;
      const [task, sentBy] = [systemdService("reduce"), slurmJob(7310, "map")];
      return { task, hosts: [receiver as Host], from, sentBy, flows, bytes: flows * 5600, everyMs: 250 };
    }),
};

/** Across a bridge a packet keeps its socket, and TCP would hold back rather than fill a queue. */
function releasePackets(host: Host): void {
  host.sysctl({ "ipv4/tcp_limit_output_bytes": 16_777_216 });
}

const sharedPort: Plot = {
  story: "the job shuffle overran host 1's own queue 8 times a second, while replica streamed to the same host.",
  hosts: 2,
  slowdown: 4,
  workloads: ({ hosts }) => [
    { task: slurmJob(5230, "shuffle"), hosts: hosts.slice(0, 1), bytes: 360_000, flows: 4, everyMs: 120 },
    // Its rounds come just after the job's begin, while the queue is full.
    { ...replication(hosts.slice(0, 1)), bytes: 16_800, flows: 3, everyMs: 24, offsetMs: 1 },
  ],
};

const nicLoss: Plot = {
  story: "host 1's interface discarded 2% of the packets of a steady stream.",
  hosts: 3,
  buffer: { faults: [{ garbledShare: 0.02 }] },
  workloads: ({ hosts }) => [replication(hosts)],
};

const pathLoss: Plot = {
  story: "2% of the packets of a steady stream to host 1 were lost before they reached the rack.",
  hosts: 3,
  buffer: { faults: [{ lostShare: 0.02 }] },
  workloads: ({ hosts }) => [replication(hosts)],
};

const stalledHost: Plot = {
  story: "twice a second, host 1 took nothing from its link for 80 ms, and then took it all at once.",
  hosts: 3,
  prepare(rack, lab) {
    const timer = setInterval(() => stall(rack, 80), 500);
    lab.defer(() => clearInterval(timer));
  },
  workloads: ({ hosts }) => [
    { task: systemdService("video"), hosts: hosts.slice(0, 1), protocol: "udp", bytes: 5600, everyMs: 2 },
    backup(hosts.slice(1)),
  ],
};

/** The port's queue stands in for the NIC's ring, which fills while the host is away and is then read at CPU speed. */
function stall({ hosts, linkBitsPerSecond }: Rack, lengthMs: number): void {
  const steps = [
    { bitsPerSecond: 2000, forMs: lengthMs },
    { bitsPerSecond: 100 * linkBitsPerSecond, forMs: 10 },
    { bitsPerSecond: linkBitsPerSecond, forMs: 0 },
  ];
  for (const { port } of hosts.slice(0, 1)) {
    for (const { bitsPerSecond, forMs } of steps) {
      shape(port, { bitsPerSecond, queueBytes: PORT_QUEUE_BYTES });
      block(forMs);
    }
  }
}

const healthy: Plot = {
  story: "the job render burst on 6 hosts in turn, never two at once, while backup ran steadily on all of them.",
  hosts: 6,
  workloads: ({ hosts }) => [
    { task: slurmJob(6001, "render"), hosts, bytes: 120_000, flows: 2, everyMs: 72, staggerMs: 12 },
    backup(hosts),
  ],
};

export const PLOTS = {
  collocated,
  noisyNeighbour,
  incast,
  senders,
  sharedPort,
  nicLoss,
  pathLoss,
  stalledHost,
  bufferShare,
  healthy,
};
