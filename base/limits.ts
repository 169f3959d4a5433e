/** The limits that both ends of a message must agree on. */
export const LIMITS = {
  minIntervalUs: 100,
  maxIntervalUs: 10_000,
  maxBuckets: 10_000,
  maxWindowUs: 60_000_000,
  /** How far ahead `--at` may be. */
  maxStartAheadUs: 24 * 3600 * 1_000_000,
  /** A time that the leader chose, and that lies further ahead than this, came from a clock that has since gone back. */
  maxLeadUs: 15_000_000,
  nameLength: 253,
  textLength: 1024,
  portsPerHost: 16,
  /** With its containers'. */
  addressesPerHost: 512,
  hostsPerRack: 512,
  hostsPerFleet: 200_000,
  queuedPerRack: 16,
  queuedPerFleet: 2000,
  sweepConcurrency: 1000,
  runningSweeps: 16,
  tasksPerSampleSet: 256,
  conversationsPerSampleSet: 1024,
  mountsPerTask: 8,
  /** NATS carries 1 MiB, headers included. */
  messageBytes: 1_000_000,
  requestBytes: 64 * 1024,
} as const;
