import { parentPort } from "node:worker_threads";
import { messageOf } from "../../base/errors.ts";
import { type Analyser, type DetailRequest, inlineAnalyser } from "./analyse.ts";

export interface Job {
  id: number;
  method: keyof Analyser;
  revision: DetailRequest;
}

export type JobResult = { id: number; value?: unknown; error?: string };

parentPort?.on("message", async ({ id, method, revision }: Job) => {
  const result: JobResult = await inlineAnalyser[method](revision).then(
    (value) => ({ id, value }),
    (error: unknown) => ({ id, error: messageOf(error) }),
  );
  parentPort?.postMessage(result);
});
