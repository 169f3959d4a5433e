// The questions that follow a report: what else has this workload done, and did a change help?
import { CompareRequest, Comparison } from "../reports/comparison.ts";
import { WorkloadRecord, WorkloadRequest } from "../reports/workload.ts";

export const ANSWER_QUERIES = {
  workload: { request: WorkloadRequest, answer: WorkloadRecord },
  compare: { request: CompareRequest, answer: Comparison },
};
