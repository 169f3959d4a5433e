import type { Incident } from "../../events/reports/incidents.ts";
import { NO_INCIDENTS, ONLY_RECORDERS, WHAT_IS_COUNTED } from "../../formats/incident-words.ts";
import { lossOfTask } from "../../formats/loss.ts";
import { get } from "../api.ts";
import { type Child, h } from "../dom.ts";
import { hrefHere, paramsHere } from "../location.ts";
import { captureLink, workloadLink } from "../names.ts";
import { badge, type Column, empty, table, unlessNull, utc, withCode } from "../parts.ts";
import { live } from "../poll.ts";
import { timeRange } from "../ranges.ts";

const LIMIT = 500;

const COLUMNS: Column<Incident>[] = [
  { title: "State", cell: ({ open }) => (open ? badge("open", "critical") : badge("closed")) },
  { title: "Rack", cell: ({ rack }) => h("a", { href: hrefHere({ rack }) }, rack) },
  { title: "Kind", cell: ({ kind }) => kind },
  {
    title: "Workload",
    hint: "The culprit, or else the victim",
    cell: ({ workload }) => unlessNull(workload, workloadLink),
  },
  { title: "First", cell: ({ first }) => utc(first) },
  { title: "Last", cell: ({ last }) => utc(last) },
  { title: "Captures", numeric: true, cell: ({ count }) => count },
  { title: "Lost packets", numeric: true, cell: lossOfTask },
  { title: "Evidence", cell: ({ worstCaptureId }) => captureLink(worstCaptureId, "Worst burst", { burst: "worst" }) },
];

export function incidentsPage(signal: AbortSignal): Child {
  const { rack } = paramsHere("rack");
  const { since, until, control } = timeRange("24h");
  const draw = (rows: Incident[]): Child =>
    rows.length === 0
      ? empty(NO_INCIDENTS, withCode(ONLY_RECORDERS))
      : [
          h("section", { class: "card" }, table("Incidents", COLUMNS, rows)),
          h(
            "p",
            { class: "muted" },
            WHAT_IS_COUNTED,
            rows.length === LIMIT && ` These are the first ${LIMIT}: click a rack, or narrow the range.`,
          ),
        ];
  return [
    h(
      "div",
      { class: "toolbar" },
      h("h1", {}, rack === undefined ? "Incidents" : `Incidents of ${rack}`),
      rack !== undefined && h("a", { href: hrefHere({ rack: undefined }) }, "All racks"),
      control,
    ),
    live(signal, 3000, () => get<Incident[]>("incidents", { rack, since, until, limit: LIMIT }, signal), draw),
  ];
}
