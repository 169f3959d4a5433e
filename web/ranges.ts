import { choice } from "./dom.ts";
import { go, here } from "./location.ts";
import { utc } from "./parts.ts";

const RANGES = {
  "5m": "Last 5 minutes",
  "15m": "Last 15 minutes",
  "1h": "Last hour",
  "6h": "Last 6 hours",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
};

/** The time range in the URL, and its drop-down. */
export function timeRange(fallback: keyof typeof RANGES): { since: string; until?: string; control: HTMLElement } {
  const { params } = here();
  const since = params.get("since") ?? fallback;
  const until = params.get("until") ?? undefined;
  const usual = until === undefined && Object.hasOwn(RANGES, since);
  const choices = usual ? RANGES : { ...RANGES, "": `${moment(since)} to ${until ? moment(until) : "now"}` };
  const control = choice("Time", choices, usual ? since : "", (value) => go({ since: value, until: undefined }));
  return { since, until, control };
}

function moment(typed: string): string {
  if (!/^\d{4}-/.test(typed)) return `${typed} ago`;
  return typed.endsWith("Z") ? utc(typed) : typed;
}
