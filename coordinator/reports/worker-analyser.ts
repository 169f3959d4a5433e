import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { PACKAGE_ROOT } from "../../base/package.ts";
import type { Analyser, Revision } from "./analyse.ts";
import type { Job, JobResult } from "./worker.ts";

/** Correlates in a thread of its own, so that it never delays arming. A thread that dies is started again. */
export function workerAnalyser(): Analyser & { close(): Promise<void> } {
  const waiting = new Map<number, (result: JobResult) => void>();
  let nextId = 0;
  let worker: Worker | undefined = start();

  function start(): Worker {
    let cause = "The correlator's thread ended";
    return new Worker(join(PACKAGE_ROOT, "dist/coordinator/reports/worker.js"))
      .on("message", (result: JobResult) => waiting.get(result.id)?.(result))
      .on("error", (error) => {
        cause = error.message;
      })
      .on("exit", () => {
        worker = undefined;
        for (const [id, settle] of waiting) settle({ id, error: cause });
      });
  }

  function run<T>(method: Job["method"], revision: Revision): Promise<T> {
    const id = nextId++;
    worker ??= start();
    worker.postMessage({ id, method, revision });
    return new Promise((resolve, reject) => {
      waiting.set(id, ({ value, error }) => {
        waiting.delete(id);
        if (error === undefined) resolve(value as T);
        else reject(new Error(error));
      });
    });
  }

  return {
    summary: (revision) => run("summary", revision),
    detail: (revision) => run("detail", revision),
    close: async () => void (await worker?.terminate()),
  };
}
