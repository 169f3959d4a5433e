// The set-ups of the remedy trial, and how each remedy is carried out in them.
import type { Remedy } from "../../../events/reports/remedy.ts";
import { DEFAULT_BUFFER } from "../shared-buffer.ts";

/** What is sent in each round, and to what switch. */
export interface Setup {
  /** Those of the job's hosts that are on this switch. */
  hosts: number;
  /** To each host. */
  flows: number;
  flowBytes: number;
  /** How many of the flows are asked together. All of them by default. */
  atOnce?: number;
  bufferBytes: number;
}

export interface Case {
  /** The finding that it should give. */
  kind: "incast" | "self-contention";
  /** Whether rackscope.yaml gives the switch's buffer. */
  configured: boolean;
  /** The load, from the lightest at 0 to the heaviest at 1. */
  setup(load: number): Setup;
}

const { bufferBytes, alpha } = DEFAULT_BUFFER;
const between = (load: number, least: number, most: number): number => Math.round(least + load * (most - least));

export const CASES = {
  incast: {
    kind: "incast",
    configured: false,
    setup: (load) => ({ hosts: 1, flows: between(load, 76, 112), flowBytes: 4200, bufferBytes }),
  },
  collocated: {
    kind: "self-contention",
    configured: false,
    setup: (load) => ({ hosts: 8, flows: between(load, 14, 20), flowBytes: 5600, bufferBytes }),
  },
  "long-flows": {
    kind: "self-contention",
    configured: true,
    setup: (load) => ({ hosts: 8, flows: 4, flowBytes: between(load, 22_000, 30_000), bufferBytes }),
  },
} satisfies Record<string, Case>;

export interface Change {
  name: string;
  /** In the remedy's own unit. */
  amount: string;
  /** The set-up with this part of the change made. */
  apply(part: number): Setup;
}

/** Each way that the remedy offers, the one that is particular to its finding first. */
export function changesOf({ senders, hosts, moreQueueBytes }: Remedy, setup: Setup): Change[] {
  // With S busy queues, each gets α / (1 + αS) of what is added to the buffer.
  const moreBuffer = (moreQueueBytes * (1 + alpha * setup.hosts)) / alpha;
  const changes: (Change | undefined)[] = [
    senders && {
      name: "senders",
      amount: `${Math.floor(setup.flows * senders.share)} of ${setup.flows} at a time`,
      apply: (part) => ({ ...setup, atOnce: Math.floor(setup.flows * (1 - part * (1 - senders.share))) }),
    },
    hosts && {
      name: "hosts",
      amount: `move ${hosts.move} of ${hosts.of}`,
      apply: (part) => ({ ...setup, hosts: setup.hosts - Math.round(part * hosts.move) }),
    },
    {
      name: "queue",
      amount: `${moreQueueBytes / 1000} KB more`,
      apply: (part) => ({ ...setup, bufferBytes: setup.bufferBytes + Math.round(part * moreBuffer) }),
    },
  ];
  return changes.filter((change) => change !== undefined);
}
