import { choice } from "./dom.ts";
import { go, here } from "./location.ts";

const RANGES = {
  "5m": "5 minutes",
  "15m": "15 minutes",
  "1h": "hour",
  "6h": "6 hours",
  "24h": "24 hours",
  "7d": "7 days",
  "30d": "30 days",
};

/** The time range in the URL, and its drop-down. */
export function timeRange(fallback: keyof typeof RANGES): { since: string; until?: string; control: HTMLElement } {
  const { params } = here();
  const since = params.get("since") ?? fallback;
  const control = choice("Last", RANGES, since, (value) => go({ since: value, until: undefined }));
  return { since, until: params.get("until") ?? undefined, control };
}
