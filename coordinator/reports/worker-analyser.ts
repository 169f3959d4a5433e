// Correlates in threads, so that it never delays arming. A job with no `quickBytes` may be large, and goes to a second
// thread, where it holds up no ordinary one. Each thread has a limit on its memory and on a job's time, and is replaced if it dies.
import { once } from "node:events";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { messageOf } from "../../base/errors.ts";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { NotQuickError, QUICK_BYTES } from "./admit.ts";
import type { Analyser, Revision } from "./analyse.ts";
import type { Job, JobResult } from "./worker.ts";

const HEAP_MB = 512;
const JOB_MS = 60_000;

export function workerAnalyser(): Analyser & { close(): Promise<void> } {
  const [quick, slow] = [new Lane(true), new Lane(false)];

  async function run<T>(method: Job["method"], revision: Revision): Promise<T> {
    const { value, error, notQuick } = await (revision.quickBytes ? quick : slow).run(method, revision);
    if (error !== undefined) throw notQuick ? new NotQuickError() : new Error(error);
    return value as T;
  }

  return {
    summary: (revision) => run("summary", revision),
    detail: (revision) =>
      run<Uint8Array>("detail", { ...revision, quickBytes: QUICK_BYTES }).catch((error: unknown) =>
        error instanceof NotQuickError ? run<Uint8Array>("detail", revision) : Promise.reject(error),
      ),
    close: async () => void (await Promise.all([quick.close(), slow.close()])),
  };
}

/** One thread, and one job at a time, so that a job which kills the thread fails alone. */
class Lane {
  readonly #staysWarm: boolean;
  #worker: Worker | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #closed = false;

  /** A thread that does not stay warm gives its memory back after each job. */
  constructor(staysWarm: boolean) {
    this.#staysWarm = staysWarm;
    if (staysWarm) this.#start();
  }

  run(method: Job["method"], revision: Revision): Promise<JobResult> {
    const result = this.#last.then(() => this.#work(method, revision));
    this.#last = result;
    return result;
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#end();
  }

  async #work(method: Job["method"], revision: Revision): Promise<JobResult> {
    if (this.#closed) return { error: "The coordinator is stopping" };
    const signal = AbortSignal.timeout(JOB_MS);
    try {
      const worker = this.#worker ?? this.#start();
      worker.postMessage({ method, revision });
      const [result] = await once(worker, "message", { signal });
      if (!this.#staysWarm) await this.#end();
      return result;
    } catch (error) {
      await this.#end();
      return { error: signal.aborted ? `It took over ${JOB_MS / 1000} s` : messageOf(error) };
    }
  }

  #start(): Worker {
    const resourceLimits = { maxOldGenerationSizeMb: HEAP_MB };
    const worker = new Worker(join(PACKAGE_ROOT, "dist/coordinator/reports/worker.js"), { resourceLimits });
    this.#worker = worker.on("error", () => {
      if (this.#worker === worker) this.#worker = undefined;
    });
    return worker;
  }

  async #end(): Promise<void> {
    const worker = this.#worker;
    this.#worker = undefined;
    await worker?.terminate();
  }
}
