import type { Report } from "../../events/reports/report.ts";
import type { CaptureProgress } from "../../events/requests/api.ts";
import { get } from "../api.ts";
import { type Child, fill, h } from "../dom.ts";
import { card, utc } from "../parts.ts";
import { live, pause } from "../poll.ts";
import { reportView } from "./report-view.ts";

const POLL_MS = 200;
const REVISION_POLL_MS = 5000;

/** Follows a capture until it has a report, and then shows that. */
export function capturePage(captureId: string, signal: AbortSignal): HTMLElement {
  const load = async (): Promise<Report | Progress> => {
    const path = `captures/${encodeURIComponent(captureId)}`;
    const answer = await get<Report | CaptureProgress>(path, { series: "true" }, signal);
    return isReport(answer) ? answer : { ...answer, nowMs: Date.now() };
  };
  const draw = (answer: Report | Progress): Child => {
    if (!isReport(answer)) return progressCard(answer);
    const notice = h("div", { class: "live" });
    void awaitRevision(answer, notice, signal);
    return [notice, reportView(answer, signal)];
  };
  return live(signal, POLL_MS, load, draw, isReport);
}

type Progress = CaptureProgress & { nowMs: number };

function isReport(answer: Report | CaptureProgress): answer is Report {
  return "schemaVersion" in answer;
}

/** A late host revises a report. That is offered, not drawn over what is being looked at. */
async function awaitRevision(
  { captureId, status, revision }: Report,
  notice: HTMLElement,
  signal: AbortSignal,
): Promise<void> {
  while (status !== "complete" && !signal.aborted) {
    await pause(REVISION_POLL_MS, signal);
    const now = document.hidden ? null : await get<Report>(`captures/${captureId}`, {}, signal).catch(() => null);
    if (!now || now.revision <= revision) continue;
    const reload = h("button", { class: "link", onclick: () => location.reload() }, `Show revision ${now.revision}`);
    return fill(
      notice,
      h("p", { class: "notice", "data-tone": "info", role: "status" }, "More hosts have delivered. ", reload),
    );
  }
}

function progressCard({
  rack,
  status,
  start,
  intervalUs,
  buckets,
  hosts,
  armed,
  refused,
  delivered,
  nowMs,
}: Progress): Child {
  const share = start ? (nowMs - Date.parse(start)) / ((intervalUs * buckets) / 1000) : 0;
  const words = {
    queued: start ? `Waiting for ${utc(start)}.` : "Queued behind another capture of this rack.",
    sampling: `${armed} of ${hosts} hosts armed, ${delivered} delivered${refused > 0 ? `, ${refused} refused` : ""}.`,
    reporting: `Correlating ${delivered} of ${hosts} hosts.`,
  };
  const bar = h("progress", { max: 1, value: status === "sampling" ? Math.min(Math.max(share, 0), 1) : undefined });
  return card(`Capturing rack ${rack}`, bar, h("p", { role: "status" }, words[status]));
}
