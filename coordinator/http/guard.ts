import { createHash, timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";
import { RackscopeError } from "../../base/errors.ts";
import { isLoopback } from "../../base/listen.ts";

/** A page on another site must not be able to use the browser of someone who can reach this server. */
export function sameSiteOnly(): MiddlewareHandler {
  return ({ req }, next) => {
    const site = req.header("sec-fetch-site");
    const origin = req.header("origin");
    // Where the browser says which site asked, that holds behind a proxy too, which may have changed the Host.
    const foreign = site ? !["same-origin", "none"].includes(site) : origin && hostOf(origin) !== hostOf(req.url);
    if (foreign)
      throw new RackscopeError("cross-site", "Requests from other sites are refused.", "Use the page itself.");
    return next();
  };
}

/** With no token the server is on loopback, and checking the name stops a site that points its own at 127.0.0.1. */
export function authenticate(token: string | undefined): MiddlewareHandler {
  return ({ req }, next) => {
    if (token === undefined) {
      if (isLoopback(new URL(req.url).hostname)) return next();
      const remedy = "Use localhost, or give the coordinator a --token-file.";
      throw new RackscopeError("cross-site", "With no token, only loopback names are served.", remedy);
    }
    const given = /^Bearer +(.+)$/i.exec(req.header("authorization") ?? "")?.[1] ?? "";
    if (timingSafeEqual(digest(given), digest(token))) return next();
    throw new RackscopeError("no-token", "The token is missing or wrong.", "Send it as: Authorization: Bearer TOKEN");
  };
}

function hostOf(url: string): string | undefined {
  return URL.canParse(url) ? new URL(url).host : undefined;
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
