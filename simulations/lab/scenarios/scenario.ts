import type { Report } from "../../../events/reports/report.ts";
import type { Lab } from "../lab.ts";

export type Progress = (text: string) => void;

/** A report, with its series; or text for people, with the documents that --json prints in its place. */
export type Output = { report: Report } | { text: string; documents?: unknown[] };

/** Builds what it needs in an empty lab, which its caller then closes. */
export type Scenario = (lab: Lab, progress: Progress) => AsyncIterable<Output>;
