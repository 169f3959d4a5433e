import { UsageError } from "./errors.ts";

const SECOND = 1_000_000;
const DURATION_UNITS: [RegExp, number][] = [
  [/^(ns|nsecs?|nanoseconds?)$/, 0.001],
  [/^([uµμ]s|[uµμ]secs?|microseconds?)$/, 1],
  [/^(ms|msecs?|milliseconds?)$/, 1000],
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, 60 * SECOND],
  [/^(h|hrs?|hours?)$/, 3600 * SECOND],
  [/^(d|days?)$/, 86_400 * SECOND],
  [/^(w|weeks?)$/, 604_800 * SECOND],
];
const PREFIXES = ["", "k", "m", "g", "t"];
const NUMBER = String.raw`(\d+(?:\.\d*)?|\.\d+)`;

/** Reads `100us`, `100 µs`, `1.5s` or `1h30m`. A bare number is ambiguous, so only 0 is taken. */
export function parseDurationUs(text: string): number {
  const clean = text.trim().toLowerCase();
  if (clean === "0") return 0;
  const part = new RegExp(String.raw`${NUMBER}\s*([a-zµμ]+)\s*`, "gy");
  let totalUs = 0;
  let consumed = 0;
  for (const [whole, amount, unit = ""] of clean.matchAll(part)) {
    totalUs += Number(amount) * (DURATION_UNITS.find(([pattern]) => pattern.test(unit))?.[1] ?? Number.NaN);
    consumed += whole.length;
  }
  if (consumed === 0 || consumed < clean.length || !Number.isSafeInteger(Math.round(totalUs))) {
    throw new UsageError(`"${text}" is not a duration.`, "Give a number and a unit, such as 100us, 1ms, 10s or 1h.");
  }
  return Math.round(totalUs);
}

/** Reads `200M`, `10G`, `10Gbps`, `10 Gbit/s` or `25GbE`. `10GB/s` would be bytes, so it is refused. */
export function parseBitsPerSecond(text: string): number {
  const pattern = new RegExp(String.raw`^${NUMBER}\s*([kmgt]?)(bps|be|ig|ige|e|(?:b|bits?)(?:/s|/sec)?)?$`, "i");
  const [, amount, prefix = "", unit = ""] = pattern.exec(text.trim()) ?? [];
  const meansBytes = /^B(\/s|\/sec|ps)?$/.test(unit);
  const bits = Math.round(Number(amount) * 1000 ** PREFIXES.indexOf(prefix.toLowerCase()));
  // Nothing slower exists, and a bare 10000 was surely meant as Mbit/s.
  if (meansBytes || !(bits >= (prefix ? 1000 : 1e6) && bits <= 1e14)) {
    throw new UsageError(`"${text}" is not a link speed.`, "Give bits per second, such as 200M, 10G or 25Gbit/s.");
  }
  return bits;
}

/** Reads `400KB`, `3.6 MB` or `1GiB`. */
export function parseBytes(text: string): number {
  const pattern = new RegExp(String.raw`^${NUMBER}\s*([kmgt]?)(i?)(?:b|bytes?)?$`, "i");
  const [, amount, prefix = "", binary] = pattern.exec(text.trim()) ?? [];
  const bytes = Math.round(Number(amount) * (binary ? 1024 : 1000) ** PREFIXES.indexOf(prefix.toLowerCase()));
  if (!Number.isSafeInteger(bytes)) {
    throw new UsageError(`"${text}" is not a size.`, "Give bytes, such as 400KB, 3.6MB or 1GiB.");
  }
  return bytes;
}

/** The fraction that `8%` or `0.08` stands for, and NaN for any other text. */
export function shareOf(text: string): number {
  const [, amount] = new RegExp(String.raw`^(\+?${NUMBER}(?:e[+-]?\d{1,2})?)\s*%?$`, "i").exec(text.trim()) ?? [];
  return Number(amount) / (text.includes("%") ? 100 : 1);
}

/** Reads `8%` or `0.08`, up to the whole. */
export function parseShare(text: string): number {
  const share = shareOf(text);
  if (share <= 1) return share;
  throw new UsageError(
    `"${text}" is ${share > 1 ? "more than the whole" : "not a share"}.`,
    "Give a share such as 8% or 0.08.",
  );
}

export function parseCount(text: string): number {
  if (!/^\s*(\d{1,15}|\d{1,3}([,_]\d{3}){1,4})\s*$/.test(text)) {
    throw new UsageError(`"${text}" is not a whole number.`, "Give digits only, such as 2000.");
  }
  return Number(text.replace(/[,_]/g, ""));
}

/** Reads RFC 3339 to the microsecond. A time with no zone is ambiguous, so it is refused. */
export function parseTimeUs(text: string): number {
  const pattern = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)?(?:[.,](\d+))?\s?(Z|UTC|[+-]\d\d:?\d\d)$/;
  const [, day = "", minute, second = ":00", fraction = "", zone = ""] = pattern.exec(text.trim().toUpperCase()) ?? [];
  const offset = zone === "UTC" ? "Z" : zone.replace(/(\d\d):?(\d\d)/, "$1:$2");
  const ms = Date.parse(`${day}T${minute}${second}${offset}`);
  // Date.parse rolls 30 February over into March.
  if (!day || !(ms >= 0) || new Date(day).toISOString().slice(0, 10) !== day) {
    throw new UsageError(`"${text}" is not a time.`, "Give RFC 3339 with a zone, such as 2026-12-25T06:00:00Z.");
  }
  return ms * 1000 + Number(fraction.padEnd(6, "0").slice(0, 6));
}

const AGO = /\s*ago\s*$/i;

/** A time, or how long ago. A bare duration could as well mean ahead, so it needs the word. */
export function parseStartUs(text: string): number {
  if (AGO.test(text)) return parsePastUs(text);
  if (/^\s*\d{4}-/.test(text)) return parseTimeUs(text);
  throw new UsageError(
    `"${text}" is not a time.`,
    'Give RFC 3339 with a zone, such as 2026-12-25T06:00:00Z, or how long ago, such as "30s ago".',
  );
}

/** A time, a day (from its start in UTC), or a duration that is counted back from now. */
export function parsePastUs(text: string): number {
  if (/^\s*\d{4}-\d\d-\d\d\s*$/.test(text)) return parseTimeUs(`${text.trim()}T00:00:00Z`);
  return /^\s*\d{4}-/.test(text)
    ? parseTimeUs(text)
    : Math.max(0, Date.now() * 1000 - parseDurationUs(text.replace(AGO, "")));
}

/** RFC 3339 in UTC, to the microsecond. */
export function formatTime(timeUs: number): string {
  const seconds = new Date(Math.floor(timeUs / SECOND) * 1000).toISOString().slice(0, 19);
  return `${seconds}.${String(timeUs % SECOND).padStart(6, "0")}Z`;
}

export function formatDuration(us: number): string {
  return scaled(us, [1000, 1000, 60, 60, 24], ["µs", "ms", "s", "min", "h", "d"]);
}

export function formatBytes(bytes: number): string {
  return scaled(bytes, [1000, 1000, 1000, 1000, 1000], ["B", "KB", "MB", "GB", "TB", "PB"]);
}

export function formatBitsPerSecond(bits: number): string {
  return scaled(bits, [1000, 1000, 1000, 1000], ["bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"]);
}

function scaled(value: number, steps: number[], units: string[]): string {
  let amount = value;
  let unit = 0;
  for (const step of steps) {
    if (Math.abs(Number(amount.toPrecision(3))) < step) break;
    amount /= step;
    unit++;
  }
  return `${Number(amount.toPrecision(3))} ${units[unit]}`;
}
