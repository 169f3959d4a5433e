// A finding's evidence in words. A key's ending gives its unit, so a rule needs an entry here only for better words.
import { formatBytes, formatDuration } from "../base/units.ts";
import { percent } from "../base/wording.ts";
import type { Finding } from "../events/reports/report.ts";

const WORDS: Record<string, string> = {
  aloneBytes: "A queue's limit when alone",
  alpha: "The switch's alpha",
  burstBytes: "Received in bursts",
  certainPorts: "Ports at once, whatever the clocks' errors",
  crcErrors: "CRC errors at the NIC",
  dropped: "Dropped by the NIC",
  ecnBytes: "ECN-marked",
  exposedBursts: "The victim's bursts that met the culprit's",
  exposedTimeShare: "Time in or just after the culprit's bursts",
  flows: "Most flows at once",
  flowsSaturated: "More flows than can be counted",
  harmedShare: "Harmed, of those that met the culprit's",
  harmedShareAlone: "Harmed, of those that did not",
  hostShare: "Share of the rack's hosts",
  lossEvents: "Spells of loss",
  lossEventsExposed: "Spells of loss in the culprit's time",
  lossShare: "Share lost",
  maxPorts: "Most ports at once",
  meanPorts: "Mean ports at once",
  missed: "Missed by the NIC",
  nicChecked: "The NIC's counters were read",
  queueBytes: "A queue's limit at the worst moment",
  retransmitBytes: "Retransmitted",
  retransmitShare: "Share retransmitted",
  switchDiscards: "Discarded by the switch",
  switchErrors: "Damaged frames at the switch",
  switchSpanUs: "The most time that the switch's counts cover",
  timesLineRate: "The spike, in times line rate",
  victimRateShare: "The victim's rate, of its usual",
  windowShare: "The window's share of the traffic in that time",
};

export function evidenceInWords({ evidence }: Finding, intervalUs: number): [label: string, value: string][] {
  return Object.entries(evidence).map(([key, value]) =>
    key === "startBucket" && typeof value === "number"
      ? ["From the window's start", formatDuration(value * intervalUs)]
      : [labelOf(key), value === null ? "not measured" : amountOf(key, value)],
  );
}

function labelOf(key: string): string {
  if (Object.hasOwn(WORDS, key)) return WORDS[key] as string;
  const words = key.replace(/(?<=.)(Us|Bytes)$/, "").replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function amountOf(key: string, value: number | string | boolean): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "string") return value;
  if (key.endsWith("Us")) return formatDuration(value);
  if (key.endsWith("Bytes")) return formatBytes(value);
  return /Share|^utilisation$/.test(key) ? percent(value) : value.toLocaleString("en-US", { maximumFractionDigits: 2 });
}
