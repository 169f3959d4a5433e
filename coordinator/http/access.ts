// Who may use the HTTP API, from the coordinator's flags and variables.
import { readFileSync } from "node:fs";
import { messageOf, RackscopeError, UsageError } from "../../base/errors.ts";

const MIN_TOKEN_LENGTH = 16;

export interface AccessOptions {
  tokenFile?: string;
  readTokenFile?: string;
  proxyTokenFile?: string;
  proxyUserHeader?: string;
  proxyGroupsHeader?: string;
  operatorGroups?: string[];
  readerGroups?: string[];
}

export interface Access {
  token?: string;
  readToken?: string;
  /** A sign-in proxy, which proves itself with `token`. With no `readerGroups`, all whom it lets in may read. */
  proxy?: {
    token: string;
    userHeader: string;
    groupsHeader: string;
    operatorGroups: string[];
    readerGroups?: string[];
  };
}

export const TOKEN_REMEDY = "Make one with `openssl rand -hex 24 > token`, and give --token-file token.";

export function isOpen({ token, readToken, proxy }: Access): boolean {
  return token === undefined && readToken === undefined && proxy === undefined;
}

export function accessOf(options: AccessOptions): Access {
  const token = tokenOf(options.tokenFile, "token");
  const readToken = tokenOf(options.readTokenFile, "read-token");
  const proxyToken = tokenOf(options.proxyTokenFile, "proxy-token");
  const given = [token, readToken, proxyToken].filter(Boolean);
  if (new Set(given).size < given.length) throw new UsageError("Two tokens are the same.", "Make one for each use.");
  const { operatorGroups, readerGroups } = options;
  if (proxyToken === undefined) {
    if (!operatorGroups && !readerGroups) return { token, readToken };
    throw new UsageError("Groups come from a sign-in proxy, and none is trusted.", "Give --proxy-token-file.");
  }
  const proxy = {
    token: proxyToken,
    userHeader: options.proxyUserHeader ?? "X-Forwarded-User",
    groupsHeader: options.proxyGroupsHeader ?? "X-Forwarded-Groups",
    operatorGroups: operatorGroups ?? [],
    readerGroups,
  };
  return { token, readToken, proxy };
}

/** From its file, or else from its variable. */
function tokenOf(path: string | undefined, name: string): string | undefined {
  const variable = `RACKSCOPE_${name.toUpperCase().replace("-", "_")}`;
  const token = (path === undefined ? process.env[variable] || undefined : readToken(path, name))?.trim();
  if (token === undefined || (/^[!-~]+$/.test(token) && token.length >= MIN_TOKEN_LENGTH)) return token;
  throw new UsageError(
    `The ${name.replace("-", " ")} must be at least ${MIN_TOKEN_LENGTH} ASCII characters, with no spaces.`,
    TOKEN_REMEDY.replace("--token", `--${name}`),
  );
}

function readToken(path: string, name: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new RackscopeError("bad-token", `Cannot read ${path} (${messageOf(error)}).`, `Check --${name}-file.`);
  }
}
