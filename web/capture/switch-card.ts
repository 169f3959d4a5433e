import type { ReportSummary } from "../../events/reports/report.ts";
import { type CountedPort, SWITCH_COLUMNS, switchInWords, troubledPorts } from "../../formats/switch-counts.ts";
import { type Child, h } from "../dom.ts";
import { type Column, card, table } from "../parts.ts";

const TITLE = "At the switch";

export function switchCard(report: ReportSummary): Child {
  const total = switchInWords(report);
  const ports = troubledPorts(report);
  const columns = SWITCH_COLUMNS.map(
    (column): Column<CountedPort> => ({ ...column, cell: (port) => column.cell(port, report) }),
  );
  return total && card(TITLE, h("p", {}, `${total}.`), ports.length > 0 && table(TITLE, columns, ports));
}
