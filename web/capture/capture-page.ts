import type { Parts, Picture } from "../../events/reports/picture.ts";
import type { Report } from "../../events/reports/report.ts";
import type { CaptureProgress } from "../../events/requests/api.ts";
import { partOf, pictureOf } from "../../formats/picture.ts";
import { clockSkewMs, get } from "../api.ts";
import { type Child, h } from "../dom.ts";
import { card, utc } from "../parts.ts";
import { live } from "../poll.ts";
import type { LoadPart } from "./details.ts";
import { reportView } from "./report-view.ts";

const POLL_MS = 200;
const REVISION_POLL_MS = 5000;

type Progress = CaptureProgress & { nowMs: number };

/** Follows a capture until it has a report, and then shows that. */
export function capturePage(captureId: string, signal: AbortSignal): HTMLElement {
  const loadPart: LoadPart = (part, host) =>
    get(`captures/${encodeURIComponent(captureId)}/parts/${part}`, { host }, signal);
  const load = async (): Promise<Picture | Progress> => {
    const answer: Picture | CaptureProgress = await loadPart("picture");
    return isPicture(answer) ? answer : { ...(answer as CaptureProgress), nowMs: Date.now() + clockSkewMs() };
  };
  const draw = (answer: Picture | Progress): Child =>
    isPicture(answer)
      ? [
          answer.report.status !== "complete" && nextRevision(answer, loadPart, signal),
          reportView(answer, loadPart, signal),
        ]
      : progressCard(answer);
  return live(signal, POLL_MS, load, draw, isPicture);
}

/** An exported file has all of its report already. */
export function savedCapture(report: Report, signal: AbortSignal): Child {
  const loadPart: LoadPart = async (part, host) => partOf(report, { part, host }) as Parts[typeof part];
  return reportView(pictureOf(report), loadPart, signal);
}

function isPicture(answer: Picture | CaptureProgress): answer is Picture {
  return "report" in answer;
}

/** A late host revises a report. That is offered, not drawn over what is being looked at. */
function nextRevision({ report }: Picture, loadPart: LoadPart, signal: AbortSignal): HTMLElement {
  const isNewer = (revision: number): boolean => revision > report.revision;
  const offer = (revision: number): Child => {
    const reload = h("button", { class: "link", onclick: () => location.reload() }, `Show revision ${revision}`);
    return h("p", { class: "notice", "data-tone": "info", role: "status" }, "More hosts have delivered. ", reload);
  };
  return live(
    signal,
    REVISION_POLL_MS,
    () => loadPart("revision"),
    (revision) => isNewer(revision) && offer(revision),
    isNewer,
  );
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
