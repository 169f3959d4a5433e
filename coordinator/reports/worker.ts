import { parentPort } from "node:worker_threads";
import { messageOf } from "../../base/errors.ts";
import { NotQuickError } from "./admit.ts";
import { type Analyser, type DetailRequest, inlineAnalyser } from "./analyse.ts";

export interface Job {
  method: keyof Analyser;
  revision: DetailRequest;
}

export type JobResult = { value?: unknown; error?: string; notQuick?: boolean };

parentPort?.on("message", async ({ method, revision }: Job) => {
  const result: JobResult = await inlineAnalyser[method](revision).then(
    (value) => ({ value }),
    (error: unknown) => ({ error: messageOf(error), notQuick: error instanceof NotQuickError }),
  );
  parentPort?.postMessage(result);
});
