// The folder that holds a fleet's keys, its servers' files and the credentials issued so far.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { dirname, join, resolve } from "node:path";
import { z } from "zod";
import { messageOf, RackscopeError, UsageError } from "../../base/errors.ts";
import { token } from "../../events/subjects.ts";
import { checkConsumerName } from "../report-consumers.ts";
import { readCredentials } from "../security.ts";
import { accountOf, accountsConfig, Keys, newKeys, userSigner } from "./accounts.ts";
import { certify, newCertificateAuthority } from "./certificates.ts";
import type { Role } from "./roles.ts";

const SECRETS = "authority.json";
const MAX_FILE_NAME = 200;

const Secrets = Keys.extend({
  ca: z.object({ cert: z.string(), key: z.string() }),
  /** For each "ROLE NAME", the keys that a rotation replaced and that are not yet revoked. */
  replaced: z.record(z.string(), z.array(z.string())).default({}),
});
type Secrets = z.infer<typeof Secrets>;

export type ServerFiles = Record<"folder" | "accounts" | "ca" | "cert" | "key", string>;

export function serverFiles(dir: string): ServerFiles {
  const folder = resolve(dir, "server");
  const at = (name: string): string => join(folder, name);
  return { folder, accounts: at("accounts.conf"), ca: at("ca.pem"), cert: at("server.pem"), key: at("server.key") };
}

/** Makes the keys if there are none, and writes the servers' files anew. Credentials already issued stay good. */
export async function initAuthority(dir: string, serverNames: string[]): Promise<ServerFiles> {
  const wrong = serverNames.find((name) => !isIP(name) && !/^(\*\.)?[\w-]+(\.[\w-]+)*$/.test(name));
  if (wrong !== undefined) {
    throw new UsageError(`"${wrong}" is not a host's name or address.`, "Give it with no scheme and no port.");
  }
  if (!existsSync(join(dir, SECRETS)))
    saveSecrets(dir, { ...(await newKeys()), ca: await newCertificateAuthority(), replaced: {} });
  const secrets = readSecrets(dir);
  const files = serverFiles(dir);
  const { cert, key } = await certify(secrets.ca, serverNames);
  save(files.key, key);
  save(files.cert, cert, 0o644);
  save(files.ca, secrets.ca.cert, 0o644);
  save(files.accounts, await accountsConfig(secrets), 0o644);
  return files;
}

export interface IssueOptions {
  /** Null for no expiry. By default, as long as the name's last credentials were good for. */
  lifetimeS?: number | null;
  /** Gives the name a new key. Its old ones stay good until they expire or are revoked. */
  rotate?: boolean;
}

/** Yields each file's path. Unless it is rotated, a name keeps its key. */
export async function* issueCredentials(
  dir: string,
  role: Role,
  names: string[],
  { lifetimeS, rotate }: IssueOptions = {},
): AsyncGenerator<string> {
  if (role === "consumer") names.forEach(checkConsumerName);
  const secrets = readSecrets(dir);
  if (rotate) {
    // Before any file is replaced, or a crash would leave a key that cannot be revoked.
    for (const name of names) {
      const key = issuedKey(dir, role, name, "rotated");
      secrets.replaced[`${role} ${name}`] = [...new Set([...(secrets.replaced[`${role} ${name}`] ?? []), key])];
    }
    saveSecrets(dir, secrets);
  }
  const sign = userSigner(secrets, role);
  for (const name of names) {
    const path = credentialsPath(dir, role, name);
    const before = existsSync(path) ? readCredentials(path) : undefined;
    const { sub = "", iat, exp } = before?.claims ?? {};
    const seed = rotate || sub in secrets.revoked[accountOf(role)] ? undefined : before?.seed;
    const ownS = lifetimeS === undefined ? exp && iat && exp - iat : (lifetimeS ?? undefined);
    // NATS's own tools ignore the certificate, and rackscope needs no other file.
    save(path, `${await sign(name, seed, ownS)}\n${secrets.ca.cert}`);
    yield path;
  }
}

/**
 * Every key of each name, or with `onlyOld` those that a rotation replaced. All of them or none. It takes effect when
 * the servers have the new accounts file.
 */
export async function revokeCredentials(
  dir: string,
  role: Role,
  names: string[],
  onlyOld = false,
): Promise<ServerFiles> {
  const secrets = readSecrets(dir);
  // NATS refuses what was issued up to this time; a clock that has stepped back must not let any through.
  const untilSeconds = Math.floor(Date.now() / 1000) + 365 * 86_400;
  for (const name of names) {
    const current = issuedKey(dir, role, name, "revoked");
    const old = (secrets.replaced[`${role} ${name}`] ?? []).filter((key) => key !== current);
    if (onlyOld && old.length === 0) {
      const message = `${role} ${name} has no old key, so nothing was revoked.`;
      throw new RackscopeError(
        "unknown-credentials",
        message,
        "Give it a new one with `rackscope credentials rotate`.",
      );
    }
    for (const key of onlyOld ? old : [...old, current]) secrets.revoked[accountOf(role)][key] = untilSeconds;
    delete secrets.replaced[`${role} ${name}`];
  }
  saveSecrets(dir, secrets);
  const files = serverFiles(dir);
  save(files.accounts, await accountsConfig(secrets), 0o644);
  if (!onlyOld) for (const name of names) rmSync(credentialsPath(dir, role, name));
  return files;
}

/** The seed that signs a role's credentials. */
export function signingKeyOf(dir: string, role: Role): string {
  return readSecrets(dir)[accountOf(role)];
}

function issuedKey(dir: string, role: Role, name: string, done: string): string {
  const path = credentialsPath(dir, role, name);
  if (existsSync(path)) return readCredentials(path).claims.sub;
  throw new RackscopeError(
    "unknown-credentials",
    `There are no credentials for ${role} ${name} in ${dir}, so nothing was ${done}.`,
    "Check the role and the name. If the file was moved, put a copy back.",
  );
}

function credentialsPath(dir: string, role: Role, name: string): string {
  const plain = token(name).replaceAll("%2E", ".");
  const file = plain.length <= MAX_FILE_NAME ? plain : createHash("sha256").update(name).digest("hex");
  return resolve(dir, role, `${file}.creds`);
}

function readSecrets(dir: string): Secrets {
  const path = join(dir, SECRETS);
  if (!existsSync(path)) {
    const remedy = "Name their folder with --dir, or make them with `rackscope credentials init`.";
    throw new RackscopeError("no-authority", `There are no keys in ${dir}.`, remedy);
  }
  let text = "";
  try {
    text = readFileSync(path, "utf8");
    return Secrets.parse(JSON.parse(text));
  } catch (error) {
    // A parser's complaint may quote the secrets.
    const cause = text ? "it is damaged" : messageOf(error);
    throw new RackscopeError(
      "bad-authority",
      `Cannot read ${path} (${cause}).`,
      "Run this as its owner, or restore it.",
    );
  }
}

function saveSecrets(dir: string, secrets: Secrets): void {
  save(join(dir, SECRETS), `${JSON.stringify(secrets, null, 2)}\n`);
}

function save(path: string, text: string, mode = 0o600): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const draft = `${path}.${process.pid}`;
    writeFileSync(draft, text, { mode, flush: path.endsWith(SECRETS) });
    renameSync(draft, path);
  } catch (error) {
    throw new RackscopeError("cannot-write", `Cannot write ${path} (${messageOf(error)}).`, "Choose another folder.");
  }
}
