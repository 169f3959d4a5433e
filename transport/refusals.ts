// Why NATS turned a client away, in terms of what its user can do about it.
import {
  AuthorizationError,
  type PermissionViolationError,
  UserAuthenticationExpiredError,
} from "@nats-io/transport-node";
import { messageOf, RackscopeError } from "../base/errors.ts";
import type { Credentials } from "./security.ts";

const CERTIFICATE_REMEDIES: [RegExp, string][] = [
  [/ALTNAME/, "Connect by a name that it holds, or run `rackscope credentials init` again with this name."],
  [
    /CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/,
    "Check this host's clock; `rackscope credentials init` renews a certificate.",
  ],
  [
    /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)|CERT_(SIGNATURE|UNTRUSTED)|INVALID_(CA|PURPOSE)/,
    "Give --creds a file that was issued for this server, or name its certificate authority with --tls-ca.",
  ],
];

export function connectFailure(error: unknown, server: string, credentials: Credentials | undefined): RackscopeError {
  const cause = messageOf(error ?? "").trim() || "refused";
  if (error instanceof AuthorizationError || error instanceof UserAuthenticationExpiredError) {
    return new RackscopeError(
      "credentials-refused",
      `NATS at ${server} ${credentials ? `refused ${whose(credentials)}` : "needs valid credentials"}.`,
      credentials
        ? "They are revoked, expired or for another server. Get new ones with `rackscope credentials issue`."
        : "Give them with --creds or RACKSCOPE_CREDS; `rackscope credentials issue` writes them.",
    );
  }
  const codes = [error, error instanceof Error && error.cause].map((one) => Object(one).code).join();
  const remedy = CERTIFICATE_REMEDIES.find(([pattern]) => pattern.test(codes))?.[1];
  if (remedy) {
    const message = `The certificate of NATS at ${server} is not trusted (${cause}).`;
    return new RackscopeError("untrusted-certificate", message, remedy);
  }
  if (/does not support 'tls'|'tls' is not available/.test(cause)) {
    return new RackscopeError(
      "no-tls",
      `NATS at ${server} does not offer TLS, which these options ask for.`,
      "Check the address, or turn on TLS there: see docs/access.md.",
    );
  }
  return new RackscopeError(
    "no-server",
    `Cannot connect to NATS at ${server} (${cause}).`,
    // TLS 1.3 refuses a client's certificate after the handshake, which the client library sees only as silence.
    server.includes("tls:") || credentials?.ca
      ? "Check --server, and that it runs. If it asks for a client certificate, give --tls-cert and --tls-key."
      : "Start one with `rackscope up`, or name yours with --server or NATS_URL.",
  );
}

export function notPermitted(
  { operation, subject }: Pick<PermissionViolationError, "operation" | "subject">,
  credentials: Credentials | undefined,
): RackscopeError {
  return new RackscopeError(
    "not-permitted",
    `NATS does not let ${whose(credentials)} ${operation === "publish" ? "publish" : "subscribe"} to ${subject}.`,
    "Use credentials of a role that may: `rackscope credentials issue --help` lists the roles.",
  );
}

export function whose(credentials: Credentials | undefined): string {
  return credentials?.claims.name ? `the credentials "${credentials.claims.name}"` : "these credentials";
}
