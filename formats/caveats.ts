import { formatDuration } from "../base/units.ts";
import { listed } from "../base/wording.ts";
import type { Report, ReportSummary } from "../events/reports/report.ts";
import type { ClockReading } from "../events/samples/sample-set.ts";
import { goesByRetransmits } from "./loss.ts";

type Port = ReportSummary["ports"][number];

export type BlindSpot = "not sampled" | "link down" | "no clock bound";

const CLOCK_TROUBLE: Record<ClockReading["status"], string | undefined> = {
  synchronised: undefined,
  unsynchronised: "the clock is unsynchronised",
  stale: "chrony's last update is stale",
  hung: "chrony is hung",
  absent: "chrony is absent",
  stepped: "the clock stepped during the window",
};
const MAX_NAMES = 12;

/** Why a port's row in a heatmap cannot be read like the others. */
export function blindSpotOf({ status, linkDown, clockErrorUs }: Port): BlindSpot | undefined {
  if (status !== "sampled") return "not sampled";
  if (linkDown) return "link down";
  return clockErrorUs === null ? "no clock bound" : undefined;
}

/** A line for each reason that ports were not sampled, with the hosts that share it. */
export function missingHosts({ ports }: ReportSummary): string[] {
  const whole = (host: string): boolean => ports.every((port) => port.host !== host || port.status !== "sampled");
  const lost = ports.filter((port) => port.status !== "sampled");
  const nameOf = (port: Port): string => (whole(port.host) ? port.host : `${port.host}/${port.interface}`);
  return grouped(lost, nameOf, (port) => `${port.status}. ${port.reason ?? ""}`).map(
    ({ names, key }) => `${names}: ${key}`,
  );
}

/** One line, or none. */
export function downLinks({ ports }: ReportSummary): string[] {
  const names = ports.filter((port) => port.linkDown).map((port) => `${port.host}/${port.interface}`);
  return names.length > 0 ? [`${listed(names, MAX_NAMES)}: the link was down for some or all of the window.`] : [];
}

/** A line for each way in which the figures on loss fall short. */
export function lossTrouble({ ports }: ReportSummary): string[] {
  const trouble = (port: Port): string => {
    if (goesByRetransmits(port)) {
      return "the samples do not count lost packets, so a burst is called lossy where a retransmit arrived";
    }
    return port.loss?.exact === false
      ? "loss is a lower bound. Some flows left too little evidence, as over IPv6, or a burst came too near the window's end"
      : "";
  };
  return grouped(ports.filter(trouble), (port) => port.host, trouble).map(({ names, key }) => `${names}: ${key}.`);
}

/** A line for each reason that ports have no counts from their switch. */
export function switchTrouble({ ports, captureId }: ReportSummary): string[] {
  const trouble = ({ switchSide }: Port): string =>
    switchSide?.pending
      ? `They follow in a later revision, once its counters have caught up: \`rackscope show ${captureId}\`.`
      : (switchSide?.reason ?? "");
  return grouped(ports.filter(trouble), (port) => port.host, trouble).map(
    ({ names, key }) => `${names}: no counts from the switch. ${key}`,
  );
}

/** A line for each kind of clock trouble, with what it does to contention. */
export function clockTrouble({ ports, intervalUs }: ReportSummary): string[] {
  const trouble = ({ clock, clockErrorUs }: Port): string => {
    if (!clock) return "";
    const status = CLOCK_TROUBLE[clock.status];
    if (clockErrorUs === null)
      return `${status ?? "the clock is unchecked"}. With no error bound, left out of contention`;
    const wide = Math.round(clockErrorUs / intervalUs) > 0;
    return status ?? (wide ? "the clock's error may move bursts by a bucket or more" : "");
  };
  return grouped(ports.filter(trouble), (port) => port.host, trouble).map(({ names, key, members }) => {
    const worstUs = Math.max(...members.map((port) => port.clockErrorUs ?? -1));
    return `${names}: ${key}${worstUs < 0 ? "" : ` (within ${formatDuration(worstUs)})`}.`;
  });
}

function grouped(
  ports: Port[],
  nameOf: (port: Port) => string,
  keyOf: (port: Port) => string,
): { key: string; names: string; members: Port[] }[] {
  return [...new Set(ports.map(keyOf))].map((key) => {
    const members = ports.filter((port) => keyOf(port) === key);
    return { key, members, names: listed([...new Set(members.map(nameOf))], MAX_NAMES) };
  });
}

/** Why a report has only its summary, as a sentence. */
export function whyNoDetail({ samplesExpired, tooLarge, unreadable }: Omit<Report, "bursts">): string | undefined {
  if (tooLarge) return "The rack has too many hosts for its detail to be kept, so only the totals remain.";
  if (unreadable) return `${unreadable} Only the totals can be shown.`;
  return samplesExpired && "The sample sets have passed their retention, so only the totals remain.";
}
