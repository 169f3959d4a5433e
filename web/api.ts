import { RackscopeError } from "../base/errors.ts";
import { type Params, queryOf } from "./location.ts";

const TOKEN_KEY = "rackscope-token";
/** A coordinator that runs gives up on its leader after 30 s, and says so. */
const TIMEOUT_S = 35;

/** The `Date` header is in whole seconds, and an answer takes time, so a smaller difference means nothing. */
const MIN_SKEW_MS = 2000;
let skewMs = 0;

/** How far the coordinator's clock is ahead of this machine's. */
export function clockSkewMs(): number {
  return Math.abs(skewMs) >= MIN_SKEW_MS ? skewMs : 0;
}

export function setToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function get<T>(path: string, params: Params = {}, signal?: AbortSignal): Promise<T> {
  return send(path + queryOf(params), { signal });
}

export function post<T>(path: string, body: unknown): Promise<T> {
  return send(path, { method: "POST", body: JSON.stringify(body) });
}

async function send<T>(path: string, init: RequestInit): Promise<T> {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const timeout = AbortSignal.timeout(TIMEOUT_S * 1000);
  const signal = AbortSignal.any(init.signal ? [init.signal, timeout] : [timeout]);
  const unreachable = (): never => {
    throw timeout.aborted
      ? new RackscopeError(
          "unreachable",
          `The coordinator gave no answer in ${TIMEOUT_S} s.`,
          "It may be hung: see its log.",
        )
      : new RackscopeError("unreachable", "The coordinator does not answer.", "Check that it is running.");
  };
  // Relative, so that the page works below a proxy's prefix.
  const response = await fetch(`api/v1/${path}`, { ...init, headers, signal }).catch(unreachable);
  skewMs = Date.parse(response.headers.get("Date") ?? "") + 500 - Date.now();
  const body = await response.json().catch(unreachable);
  if (response.status === 401) window.dispatchEvent(new CustomEvent("needs-token", { detail: token !== null }));
  if (!response.ok) throw new RackscopeError(body.code, body.message, body.remedy);
  return body;
}
