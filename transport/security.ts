// The client's side of TLS and credentials.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { type Authenticator, type ConnectionOptions, jwtAuthenticator } from "@nats-io/transport-node";
import { z } from "zod";
import { messageOf, RackscopeError, UsageError } from "../base/errors.ts";

const INLINE = "inline:";
const MAX_FILE_BYTES = 1024 * 1024;
const CERTIFICATES = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

export interface SecurityOptions {
  /** The path of a credentials file, or what `inlineCredentials` made of one. */
  creds?: string;
  /** PEM files. The authority defaults to the one in the credentials file, and then to Node's own list. */
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
}

const Allowed = z.object({ allow: z.array(z.string()).default([]) }).prefault({});
const Claims = z.object({
  name: z.string().default(""),
  sub: z.string(),
  /** When they were issued and when they expire, in seconds. */
  iat: z.number().optional(),
  exp: z.number().optional(),
  nats: z.object({ pub: Allowed, sub: Allowed }),
});

export interface Credentials {
  jwt: string;
  seed: string;
  /** Not verified: that is the server's job. */
  claims: z.infer<typeof Claims>;
  ca: string | undefined;
}

/** A credentials file as one word, for a command line. */
export function inlineCredentials(text: string): string {
  return INLINE + deflateRawSync(text).toString("base64url");
}

export function readCredentials(source: string): Credentials {
  const inline = source.startsWith(INLINE);
  const file = inline ? undefined : readSmallFile(source, "--creds");
  try {
    const packed = Buffer.from(source.slice(INLINE.length), "base64url");
    const text = file ?? inflateRawSync(packed, { maxOutputLength: MAX_FILE_BYTES }).toString();
    const [, jwt = "", payload = ""] = /^\s*(eyJ[\w-]+\.([\w-]+)\.[\w-]+)\s*$/m.exec(text) ?? [];
    const seed = /^\s*(SU[A-Z2-7]{56})\s*$/m.exec(text)?.[1];
    if (!seed) throw new Error("no seed");
    const claims = Claims.parse(JSON.parse(Buffer.from(payload, "base64url").toString()));
    return { jwt, seed, claims, ca: text.match(CERTIFICATES)?.join("\n") };
  } catch {
    throw new RackscopeError(
      "bad-credentials",
      inline ? "The inline credentials are damaged." : `${source} is not a NATS credentials file.`,
      inline ? "Copy the whole command again." : "Give --creds a .creds file, as `rackscope credentials issue` writes.",
    );
  }
}

export function securitySettings(
  options: SecurityOptions,
  credentials: Credentials | undefined,
  urls: URL[],
): ConnectionOptions {
  const tls = tlsSettings(options, credentials, urls);
  if (credentials) {
    // Credentials that may listen only to an inbox of their own say which it is.
    const inbox = credentials.claims.nats.sub.allow.find((subject) => /^_INBOX[^*]*\.>$/.test(subject));
    const authenticator = renewing(options.creds, credentials);
    return { ...tls, authenticator, ...(inbox ? { inboxPrefix: inbox.slice(0, -2) } : {}) };
  }
  const login = urls.find((url) => url.username);
  if (!login) return tls;
  const [user, pass] = [login.username, login.password].map(unescapeUrl);
  return { ...tls, ...(pass ? { user, pass } : { token: user }) };
}

/** Reads the file again for each connection, so that a daemon takes up new credentials when the server ends the old. */
function renewing(source: string | undefined, first: Credentials): Authenticator {
  let newest = first;
  return (nonce) => {
    try {
      if (source) newest = readCredentials(source);
    } catch {
      // The file is being replaced, or is gone. The last ones may still be good.
    }
    return jwtAuthenticator(newest.jwt, Buffer.from(newest.seed))(nonce);
  };
}

function tlsSettings(options: SecurityOptions, credentials: Credentials | undefined, urls: URL[]): ConnectionOptions {
  const { tlsCa, tlsCert, tlsKey } = options;
  if (!tlsCert !== !tlsKey) throw new UsageError("--tls-cert and --tls-key go together.", "Give both, or neither.");
  const ca = tlsCa ? readCertificates(tlsCa, "--tls-ca") : credentials?.ca;
  // The client library reads no meaning into tls://, and would go on in the clear.
  if (!ca && !tlsCert && !urls.some((url) => url.protocol === "tls:")) return {};
  const hosts = urls.map((url) => url.hostname.replace(/^\[|\]$/g, ""));
  const tls = {
    ...(ca ? { ca } : {}),
    ...(tlsCert && tlsKey ? readKeyPair(tlsCert, tlsKey) : {}),
    // For a server named by its address, the library would check the certificate against "localhost".
    checkServerIdentity(name: string, certificate: PeerCertificate): Error | undefined {
      const failures = (name === "localhost" ? hosts : [name]).map((host) => checkServerIdentity(host, certificate));
      return failures.includes(undefined) ? undefined : failures[0];
    },
  };
  return { tls };
}

function readKeyPair(certPath: string, keyPath: string): { cert: string; key: string } {
  const [cert, key] = [readCertificates(certPath, "--tls-cert"), readSmallFile(keyPath, "--tls-key")];
  try {
    if (new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) return { cert, key };
  } catch {}
  throw new RackscopeError(
    "bad-certificate",
    `${keyPath} is not the key of the certificate ${certPath}.`,
    "Give --tls-key its private key in PEM, with no passphrase.",
  );
}

function readCertificates(path: string, flag: string): string {
  const found = readSmallFile(path, flag).match(CERTIFICATES);
  if (!found) throw new RackscopeError("bad-certificate", `${path} holds no certificate.`, `Give ${flag} a PEM file.`);
  return found.join("\n");
}

function readSmallFile(path: string, flag: string): string {
  try {
    if (statSync(path).size > MAX_FILE_BYTES) throw new Error("it is over 1 MiB");
    return readFileSync(path, "utf8");
  } catch (error) {
    // Someone may have put the secret itself where its path belongs.
    const secret = /-----|eyJ/.test(path);
    const cause = secret ? `${flag} takes a file's path, not its text.` : `Cannot read ${path} (${messageOf(error)}).`;
    throw new RackscopeError(flag === "--creds" ? "bad-credentials" : "bad-certificate", cause, `Check ${flag}.`);
  }
}

function unescapeUrl(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
