import type { Finding } from "../../events/reports/report.ts";
import { evidenceInWords } from "../../formats/evidence.ts";
import { remedyLines } from "../../formats/remedy.ts";
import { type Child, h } from "../dom.ts";
import { withWorkloadLinks } from "../names.ts";
import { badge, card, withCode } from "../parts.ts";
import type { Model } from "./model.ts";

/** The tasks and workloads that a report's sentences may name. */
export function namesIn({ tasks, findings }: Model["report"]): string[] {
  return [
    ...tasks.flatMap(({ task, workload }) => [task, workload]),
    ...findings.flatMap(({ culprit, victim, victims = [], senders = [] }) => [
      culprit,
      victim,
      ...victims.map(({ workload }) => workload),
      ...senders.map(({ task }) => task),
    ]),
  ].filter((name) => typeof name === "string");
}

export function findingsCard({ report }: Model): Child {
  const names = namesIn(report);
  const items = report.findings.map((finding) => findingItem(finding, report.intervalUs, names));
  return items.length > 0 && card("Findings", h("ul", { class: "findings" }, items));
}

/** Those of `names` that it mentions become links. */
export function findingItem(finding: Finding, intervalUs: number, names: string[]): HTMLElement {
  const evidence = [...evidenceInWords(finding, intervalUs), ["Hosts", finding.hosts.join(", ")]];
  return h(
    "li",
    {},
    h("p", {}, badge(finding.kind, finding.severity), " ", withWorkloadLinks(finding.message, names)),
    h("p", { class: "muted" }, "Next: ", withCode(finding.nextStep)),
    remedyLines(finding).map((line, index) => h("p", { class: index === 0 ? "remedy" : "muted" }, line)),
    h(
      "details",
      {},
      h("summary", {}, finding.strength === "confirmed" ? "Evidence: confirmed" : "Evidence: overlap alone"),
      h(
        "dl",
        { class: "facts" },
        evidence.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
      ),
    ),
  );
}
