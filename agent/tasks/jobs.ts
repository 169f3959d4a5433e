import { setTimeout as delay } from "node:timers/promises";
import type { Job } from "./classify.ts";
import { askSlurm, type JobFacts, readProcesses } from "./job-facts.ts";
import { Recent } from "./recent.ts";

const MAX_JOBS = 4096;
/** A job's cgroup is made before its processes, and they join it before they have the job's environment. */
const RETRIES_MS = [0, 10, 40, 200, 1000];
/** Every host of a fleet asks one slurmctld, so each asks about a job only so often. The last outwait its restart. */
const BEFORE_QUESTIONS_MS = [0, 10_000, 300_000, 3_600_000];

interface Entry {
  job: Job;
  facts: JobFacts;
  reading: boolean;
  questions: number;
  askedMs: number;
}

/** What is known of each batch job on this host. It learns in the background. */
export class Jobs {
  private readonly entries = new Recent<string, Entry>(MAX_JOBS);
  /** Jobs are read one at a time, so that stuck processes can hold only one thread of Node's pool. */
  private reading: Promise<unknown> = Promise.resolve();
  private asking: Promise<unknown> = Promise.resolve();
  private readonly foldersOf: (path: string) => string[];
  private readonly onUser: (uid: number) => void;

  /** `foldersOf` gives a live cgroup's folder and those below it. */
  constructor(foldersOf: (path: string) => string[], onUser: (uid: number) => void) {
    this.foldersOf = foldersOf;
    this.onUser = onUser;
  }

  factsOf({ path }: Job): JobFacts {
    return this.entries.get(path)?.facts ?? {};
  }

  notice(job: Job): void {
    const entry = this.entries.get(job.path) ?? { job, facts: {}, reading: false, questions: 0, askedMs: 0 };
    this.entries.set(job.path, entry);
    void this.learn(entry, RETRIES_MS);
  }

  /** Tries again for the jobs whose names are still unknown. */
  refresh(): void {
    for (const entry of this.entries.values()) void this.learn(entry, [0]);
  }

  private async learn(entry: Entry, delaysMs: number[]): Promise<void> {
    for (const delayMs of delaysMs) {
      if (entry.facts.name) return;
      await delay(delayMs, undefined, { ref: false });
      const folders = this.foldersOf(entry.job.path);
      if (folders.length === 0) return;
      if (entry.reading) continue;
      entry.reading = true;
      const read = this.reading.then(() => readProcesses(entry.job.kind, folders));
      this.reading = read;
      this.keep(entry, await read);
      entry.reading = false;
    }
    if (entry.job.kind === "slurm") this.ask(entry);
  }

  private ask(entry: Entry): void {
    const waitMs = BEFORE_QUESTIONS_MS[entry.questions];
    if (waitMs === undefined || performance.now() - entry.askedMs < waitMs) return;
    entry.questions++;
    entry.askedMs = performance.now();
    this.asking = this.asking.then(async () => {
      if (!entry.facts.name) this.keep(entry, await askSlurm(entry.job.id));
    });
  }

  private keep(entry: Entry, found: JobFacts): void {
    const known = Object.entries(found).filter(([, value]) => value !== undefined);
    entry.facts = { ...Object.fromEntries(known), ...entry.facts };
    if (entry.facts.uid) this.onUser(entry.facts.uid);
  }
}
