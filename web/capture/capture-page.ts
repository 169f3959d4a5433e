import { RackscopeError } from "../../base/errors.ts";
import type { Report } from "../../events/reports/report.ts";
import type { CaptureProgress } from "../../events/requests/api.ts";
import { get } from "../api.ts";
import { type Child, fill, h } from "../dom.ts";
import { card, failure, utc } from "../parts.ts";
import { pause } from "../poll.ts";
import { reportView } from "./report-view.ts";

const POLL_MS = 200;
const RETRY_MS = 2000;
const REVISION_POLL_MS = 5000;

/** Follows a capture until it has a report, and then shows that. */
export function capturePage(captureId: string, signal: AbortSignal): HTMLElement {
  const element = h("div", { class: "stack" }, h("p", { class: "muted" }, "Loading…"));
  void (async () => {
    while (!signal.aborted) {
      try {
        const answer = await get<Report | CaptureProgress>(
          `captures/${encodeURIComponent(captureId)}`,
          { series: "true" },
          signal,
        );
        if ("schemaVersion" in answer) {
          const notice = h("div", { class: "live" });
          fill(element, notice, reportView(answer, signal));
          return await awaitRevision(answer, notice, signal);
        }
        fill(element, progressCard(answer));
        await pause(POLL_MS, signal);
      } catch (error) {
        fill(element, failure(error));
        if (!(error instanceof RackscopeError) || ["unknown-capture", "usage"].includes(error.code)) return;
        await pause(RETRY_MS, signal);
      }
    }
  })();
  return element;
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
}: CaptureProgress): Child {
  const share = start ? (Date.now() - Date.parse(start)) / ((intervalUs * buckets) / 1000) : 0;
  const words = {
    queued: start ? `Waiting for ${utc(start)}.` : "Queued behind another capture of this rack.",
    sampling: `${armed} of ${hosts} hosts armed, ${delivered} delivered${refused > 0 ? `, ${refused} refused` : ""}.`,
    reporting: `Correlating ${delivered} of ${hosts} hosts.`,
  };
  const bar = h("progress", { max: 1, value: status === "sampling" ? Math.min(Math.max(share, 0), 1) : undefined });
  return card(`Capturing rack ${rack}`, bar, h("p", { role: "status" }, words[status]));
}
