import { createHash, timingSafeEqual } from "node:crypto";
import type { HonoRequest, MiddlewareHandler } from "hono";
import { RackscopeError } from "../../base/errors.ts";
import { isLoopback } from "../../base/listen.ts";
import { type Access, isOpen } from "./access.ts";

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

export interface Caller {
  /** For the log. */
  name: string;
  operates: boolean;
}

/** With no token the server is on loopback, and checking the name stops a site that points its own at 127.0.0.1. */
export function callerOf(access: Access, req: HonoRequest): Caller {
  if (isOpen(access)) {
    if (isLoopback(new URL(req.url).hostname)) return { name: "a local user over HTTP", operates: true };
    const remedy = "Use localhost, or give the coordinator a --token-file.";
    throw new RackscopeError("cross-site", "With no token, only loopback names are served.", remedy);
  }
  const given = /^Bearer +(.+)$/i.exec(req.header("authorization") ?? "")?.[1];
  if (matches(given, access.token)) return { name: "the operator's token", operates: true };
  if (access.proxy && matches(req.header("x-rackscope-proxy"), access.proxy.token)) {
    const user = textOf(req.header(access.proxy.userHeader));
    if (user) return signedIn(access.proxy, user, textOf(req.header(access.proxy.groupsHeader)));
  }
  if (matches(given, access.readToken)) return { name: "the read-only token", operates: false };
  throw new RackscopeError("no-token", "The token is missing or wrong.", "Send it as: Authorization: Bearer TOKEN");
}

export function checkOperates({ name, operates }: Caller): void {
  if (operates) return;
  const remedy = "Use the operator's token, or sign in as a member of one of the --operator-groups.";
  throw new RackscopeError("read-only", `That would change something, and ${name} may only read.`, remedy);
}

function signedIn(
  { operatorGroups, readerGroups }: NonNullable<Access["proxy"]>,
  user: string,
  groups: string,
): Caller {
  const isIn = (allowed: string[]): boolean => groups.split(",").some((group) => allowed.includes(group.trim()));
  const operates = isIn(operatorGroups);
  if (operates || !readerGroups || isIn(readerGroups)) return { name: `user ${user}`, operates };
  throw new RackscopeError(
    "no-group",
    `${user} is in no group that may read.`,
    "Ask to join one of the --reader-groups.",
  );
}

/** Node reads a header as Latin-1, and proxies send UTF-8. */
function textOf(header = ""): string {
  return Buffer.from(header, "latin1").toString().trim();
}

function matches(given: string | undefined, token: string | undefined): boolean {
  return given !== undefined && token !== undefined && timingSafeEqual(digest(given), digest(token));
}

function hostOf(url: string): string | undefined {
  return URL.canParse(url) ? new URL(url).host : undefined;
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
