// How to reach a router or a switch, as people type it.
import { isIP } from "node:net";
import { z } from "zod";
import { UsageError } from "../base/errors.ts";
import { field } from "../base/field.ts";
import { oneOf, text } from "./fields.ts";

const SNMP_PORT = 161;

const WHERE_SECRETS_GO = "Say where the secret is, as { env: NAME } or { file: PATH }; never put it in this file.";

/** No complaint repeats what was typed, which may be the secret itself. */
const Secret = z.unknown().transform((value, context): { from: "env" | "file"; name: string } => {
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  const [key = "", where] = entries[0] ?? [];
  const from = key.toLowerCase();
  if (entries.length === 1 && (from === "env" || from === "file") && typeof where === "string") {
    return { from, name: where.trim() };
  }
  context.addIssue({ code: "custom", message: WHERE_SECRETS_GO });
  return z.NEVER;
});
export type Secret = z.infer<typeof Secret>;

export const address = field((typed) => {
  if (isIP(typed)) return { host: typed, port: SNMP_PORT };
  const [, ipv6, host = ipv6, port = SNMP_PORT] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i.exec(typed) ?? [];
  if (host && Number(port) >= 1 && Number(port) <= 65_535) return { host, port: Number(port) };
  throw new UsageError(`"${typed}" is not an address.`, 'Give one such as router1, 10.1.0.1:161 or "[fd00::1]:161".');
});

/** Spread these into a section, and check it with `checkCredentials`. */
export const credentials = {
  community: Secret.optional(),
  user: text.optional(),
  authProtocol: oneOf(["md5", "sha", "sha224", "sha256", "sha384", "sha512"]).default("sha"),
  authKey: Secret.optional(),
  privProtocol: oneOf(["aes", "aes256b", "aes256r"]).default("aes"),
  privKey: Secret.optional(),
  context: text.optional(),
};
type Credentials = z.output<z.ZodObject<typeof credentials>>;

/** Where a device is, and how to sign in. */
export type Device = Credentials & { address: z.output<typeof address> };

export function checkCredentials({ community, user, authKey, privKey }: Credentials, context: z.RefinementCtx): void {
  const complain = (message: string): void => context.addIssue({ code: "custom", message });
  if ((community === undefined) === (user === undefined)) complain('Give either "community" (v2c) or "user" (v3).');
  if (authKey && user === undefined) complain('"authKey" needs "user" (v3).');
  if (privKey && !authKey) complain('"privKey" needs "authKey" too.');
}
