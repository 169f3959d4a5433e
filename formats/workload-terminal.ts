import type { WorkloadReport } from "../events/reports/workload.ts";
import { toSecond } from "./sheet.ts";
import { renderSheet } from "./sheet-terminal.ts";
import { findingLines, paragraph } from "./terminal.ts";
import { paint, type Screen } from "./text.ts";
import { fromSome, workloadSheet } from "./workload.ts";

/** There is no newline at the end. */
export function renderWorkload(report: WorkloadReport, screen: Screen): string {
  const dim = (text: string | undefined, indent: number): string[] =>
    text ? paragraph(text, screen, indent).map((line) => paint(screen, "dim", line)) : [];
  const findings = report.findings.flatMap((finding) => [
    ...findingLines(finding, screen),
    ...dim(`Rack ${finding.rack}, ${toSecond(finding.start)}, capture ${finding.captureId}`, 4),
  ]);
  const section =
    findings.length > 0 ? [paint(screen, "bold", "Findings"), ...findings, ...dim(fromSome(report), 0)] : [];
  return renderSheet(workloadSheet(report), screen, section);
}
