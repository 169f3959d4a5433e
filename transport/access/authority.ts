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

const Secrets = Keys.extend({ ca: z.object({ cert: z.string(), key: z.string() }) });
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
  if (!existsSync(join(dir, SECRETS))) saveSecrets(dir, { ...(await newKeys()), ca: await newCertificateAuthority() });
  const secrets = readSecrets(dir);
  const files = serverFiles(dir);
  const { cert, key } = await certify(secrets.ca, serverNames);
  save(files.key, key);
  save(files.cert, cert, 0o644);
  save(files.ca, secrets.ca.cert, 0o644);
  save(files.accounts, await accountsConfig(secrets), 0o644);
  return files;
}

/** Yields each file's path. A name keeps its key when it is issued again, so that one revocation covers every copy. */
export async function* issueCredentials(dir: string, role: Role, names: string[]): AsyncGenerator<string> {
  if (role === "consumer") names.forEach(checkConsumerName);
  const secrets = readSecrets(dir);
  const sign = userSigner(secrets, role);
  for (const name of names) {
    const path = credentialsPath(dir, role, name);
    const before = existsSync(path) ? readCredentials(path) : undefined;
    const revoked = before && before.claims.sub in secrets.revoked[accountOf(role)];
    // NATS's own tools ignore the certificate, and rackscope needs no other file.
    save(path, `${await sign(name, revoked ? undefined : before?.seed)}\n${secrets.ca.cert}`);
    yield path;
  }
}

/** All of them or none. It takes effect when the servers have the new accounts file. */
export async function revokeCredentials(dir: string, role: Role, names: string[]): Promise<ServerFiles> {
  const secrets = readSecrets(dir);
  const paths = names.map((name) => {
    const path = credentialsPath(dir, role, name);
    if (existsSync(path)) return path;
    throw new RackscopeError(
      "unknown-credentials",
      `There are no credentials for ${role} ${name} in ${dir}, so nothing was revoked.`,
      "Check the role and the name. If the file was moved, put a copy back.",
    );
  });
  // NATS refuses what was issued up to this time; a clock that has stepped back must not let any through.
  const untilSeconds = Math.floor(Date.now() / 1000) + 365 * 86_400;
  for (const path of paths) secrets.revoked[accountOf(role)][readCredentials(path).claims.sub] = untilSeconds;
  saveSecrets(dir, secrets);
  const files = serverFiles(dir);
  save(files.accounts, await accountsConfig(secrets), 0o644);
  for (const path of paths) rmSync(path);
  return files;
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
