import type { WorkloadReport } from "../../events/reports/workload.ts";
import { fromSome, workloadSheet } from "../../formats/workload.ts";
import { get } from "../api.ts";
import { findingItem } from "../capture/findings.ts";
import { type Child, h } from "../dom.ts";
import { go, hrefHere, paramsHere } from "../location.ts";
import { captureLink, rackLink, viewHref } from "../names.ts";
import { card, empty, utc } from "../parts.ts";
import { live } from "../poll.ts";
import { timeRange } from "../ranges.ts";
import { sheetView } from "../sheet.ts";

export function workloadPage(signal: AbortSignal): Child {
  const { name } = paramsHere("name");
  const { since, until, control } = timeRange("24h");
  const box = h("input", {
    "aria-label": "Task or workload",
    placeholder: "Task or workload",
    required: true,
    value: name,
  });
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    go({ name: box.value.trim() });
  };
  const chooser = h("form", { class: "range", onsubmit }, box, h("button", {}, "Show"));
  const toolbar = h("div", { class: "toolbar" }, h("h1", {}, name ?? "Workload"), chooser, control);
  if (name === undefined)
    return [toolbar, empty("No workload is chosen.", "Type its name, or follow one from a report.")];
  document.title = `${name} · rackscope`;
  return [toolbar, live(signal, 30_000, () => get<WorkloadReport>("workload", { name, since, until }, signal), draw)];
}

function draw(report: WorkloadReport): Child {
  const filtered = (path: string, words: string): Child =>
    h("a", { href: viewHref(path, { workload: report.name }) }, words);
  return [
    sheetView(workloadSheet(report), findingsCard(report)),
    report.totals.captures > 0
      ? h("p", {}, filtered("captures", "All its captures"), " · ", filtered("fleet", "Its racks on Fleet"))
      : widerRange(),
  ];
}

/** The name may have come from an old capture, or from a few seconds of a link. */
function widerRange(): Child {
  const { since, until } = paramsHere("since", "until");
  const href = hrefHere({ since: "30d", until: undefined });
  return (since !== "30d" || until !== undefined) && h("p", {}, h("a", { href }, "Look at the last 30 days"));
}

function findingsCard(report: WorkloadReport): Child {
  const items = report.findings.map((finding) => {
    const { captureId, rack, start } = finding;
    const names = [report.name, ...report.tasks, ...(finding.victims ?? []).map(({ workload }) => workload)];
    const item = findingItem(finding, finding.intervalUs, names.concat(finding.culprit ?? [], finding.victim ?? []));
    const worst = captureLink(captureId, "That capture's worst burst", { burst: "worst" });
    item.append(h("p", {}, "Rack ", rackLink(rack), " · ", captureLink(captureId, utc(start)), " · ", worst));
    return item;
  });
  const note = fromSome(report);
  return (
    items.length > 0 &&
    card("Findings", h("ul", { class: "findings" }, items), note && h("p", { class: "muted" }, note))
  );
}
