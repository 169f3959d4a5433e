// The shares, rates and warnings of traffic between sites, for the terminal and the page alike.
import { UNATTRIBUTED } from "../base/task-names.ts";
import { formatBitsPerSecond, formatDuration, parseTimeUs } from "../base/units.ts";
import { counted, listed, percent } from "../base/wording.ts";
import type { Balance, Gap, WanKey, WanRow, WanUsage } from "../events/wan/usage.ts";

const HEADLINE_SHARE = 0.1;
const SHOWN_GAPS = 10;
const SHOWN_CANDIDATES = 5;
const GAP_WORDS: Record<Gap["kind"], string> = {
  missing: "has no record",
  overdue: "has not reported",
  "not-started": "had not started to report",
};

type Range = { since: string; until: string };

/** One direction of a link. */
export interface Direction {
  balance: Balance;
  /** Its place in the reconciliation and in the series. */
  index: number;
  rows: WanRow[];
  /** What a share is of. */
  wholeBytes: number;
  share(bytes: number): string | null;
  rate(bytes: number): string;
  /** Who moved the most, in a sentence or two. It may be empty. */
  headline: string;
}

/** The busier first. */
export function directionsOf(usage: WanUsage): Direction[] {
  const { directions = [], routerGaps = [] } = usage.link ?? {};
  const size = ({ balance }: Direction): number => balance.routerBytes ?? balance.attributedBytes;
  const describe = (balance: Balance, index: number): Direction => {
    const { fromSites, toSites, routerBytes } = balance;
    const rows = usage.rows.filter((row) => fromSites.includes(row.fromSite) && toSites.includes(row.toSite));
    // Where the link drops packets, the hosts sent more than the router counted.
    const wholeBytes = Math.max(routerBytes ?? 0, balance.attributedBytes + balance.unattributedBytes);
    const unreadUs = routerBytes === null ? 0 : routerGaps.reduce((total, gap) => total + lengthUs(gap), 0);
    const share = (bytes: number): string | null => (wholeBytes > 0 ? percent(Math.abs(bytes) / wholeBytes) : null);
    const rate = (bytes: number): string => formatBitsPerSecond((bytes * 8e6) / (lengthUs(usage) - unreadUs));
    return { balance, index, rows, wholeBytes, share, rate, headline: culprit(usage, balance, rows[0], share) };
  };
  return directions.map(describe).sort((a, b) => size(b) - size(a));
}

/** With several sites at one end, a user has a row for each. */
export function isHub({ link }: WanUsage): boolean {
  return link?.directions.some(({ toSites }) => toSites.length > 1) ?? false;
}

export function lengthUs({ since, until }: Range): number {
  return parseTimeUs(until) - parseTimeUs(since);
}

function moment(time: string): string {
  return `${time.slice(0, 10)} ${time.slice(11, 19)}`;
}

export function between({ since, until }: { since: string; until: string }): string {
  return `${moment(since)} to ${moment(until).slice(since.slice(0, 10) === until.slice(0, 10) ? 11 : 0)}`;
}

export function label(row: WanRow, key: WanKey): string | undefined {
  return key === "peer" && row.peerHost ? `${row.peerHost} (${row.peer})` : row[key];
}

function culprit(
  usage: WanUsage,
  side: Balance,
  top: WanRow | undefined,
  share: (bytes: number) => string | null,
): string {
  const [first, ...others] = new Set(usage.by.map((key) => top && label(top, key)));
  const unexplainedBytes = side.unexplainedBytes ?? 0;
  const who =
    first === UNATTRIBUTED ? "Unattributed traffic" : `${first}${others.length > 0 ? ` (${others.join(", ")})` : ""}`;
  const named = top && first !== undefined && share(top.bytes) ? `${who} moved ${share(top.bytes)} of the bytes.` : "";
  // A filter may have left only small rows, or none, and that makes no trifle worth a headline.
  const leads = unexplainedBytes > Math.max(top?.bytes ?? 0, (side.routerBytes ?? 0) * HEADLINE_SHARE);
  return leads ? `${share(unexplainedBytes)} is unexplained. ${named}` : named;
}

/** Up to when the figures are whole, as a sentence. */
export function completeness({ completeUntil, hostsWithGaps, reportingHosts }: WanUsage): string {
  const complete = completeUntil ? `Complete up to ${moment(completeUntil)} UTC` : "Not complete for any of this time";
  const withGaps = hostsWithGaps > 0 ? `; ${counted(hostsWithGaps, "host")} with gaps:` : ", with no gaps.";
  return `${complete}. ${counted(reportingHosts, "host")} reported${withGaps}`;
}

/** What the figures leave out, a line each. The hosts' gaps come first. The text is not yet printable. */
export function usageWarnings(usage: WanUsage): string[] {
  const { link, gaps, candidates } = usage;
  const notes = gaps.slice(0, SHOWN_GAPS).map((gap) => `  ${gap.host} ${gapWords(gap)}`);
  if (gaps.length > SHOWN_GAPS) notes.push("  … and more.");
  if (usage.racksWithoutLedger.length > 0) {
    notes.push(`Not counted, as "ledger.racks" leaves them out: the hosts of ${listed(usage.racksWithoutLedger)}.`);
  }
  if (link && link.routerGaps.length > 0) {
    const unread = link.directions.every(({ routerBytes }) => routerBytes === null);
    const times = listed(link.routerGaps.map(between));
    notes.push(
      unread ? "The router has no readings for this time." : `Left out, as the router was not read: ${times}.`,
    );
  }
  if (link?.pollError) notes.push(`The last poll gave no reading. ${link.pollError}`);
  if (candidates.length > 0) {
    const names = candidates.map(({ task, user, host }) => `${task} (${user}) on ${host}`);
    notes.push(`The kernel moved bytes for a mount. Running at the time: ${listed(names, SHOWN_CANDIDATES)}.`);
  }
  if (usage.unmatchedTelemetry.length > 0) {
    const names = listed(usage.unmatchedTelemetry.map(({ service, host }) => `"${service}" on ${host}`));
    notes.push(
      `Telemetry matched no traffic: ${names}. Use one name for a service, as --by task,program,host shows it.`,
    );
  }
  return notes;
}

function gapWords(gap: Gap): string {
  if (gap.site === null) return "has never reported: its agent's log says why";
  return `${GAP_WORDS[gap.kind]} from ${between(gap)} (${formatDuration(lengthUs(gap))})`;
}
