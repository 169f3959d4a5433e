// One exchange with an SNMP agent, v2c or v3.
import { lookup } from "node:dns/promises";
import { readFile } from "node:fs/promises";
import snmp, { type Session, type SessionOptions, type Varbind } from "net-snmp";
import { messageOf } from "../../base/errors.ts";
import type { Device, Secret } from "../../config/snmp.ts";

const TIMEOUT_MS = 1500;
const MAX_ROWS = 100_000;

export type Value = NonNullable<Varbind["value"]>;

/**
 * A session for each exchange picks up a changed secret or address, and a restarted device's new engine time. Its
 * errors say what to do, and never hold a secret.
 */
export async function withSession<T>(device: Device, work: (session: Session) => Promise<T>): Promise<T> {
  let session: Session | undefined;
  try {
    session = await openSession(device);
    // A datagram that cannot be parsed. The request then times out.
    session.on("error", () => {});
    return await work(session);
  } catch (error) {
    throw new Error(`Cannot poll ${device.address.host}: ${explain(error)}.`);
  } finally {
    session?.close();
  }
}

/** The values of those OIDs that the device has, under the same keys. */
export function get<Key extends string>(
  session: Session,
  oids: Record<Key, string>,
): Promise<Partial<Record<Key, Value>>> {
  const keys = Object.keys(oids);
  return new Promise((resolve, reject) => {
    session.get(Object.values(oids), (error, varbinds = []) => {
      if (error) return reject(error);
      resolve(Object.fromEntries(varbinds.flatMap((one, at) => (isPresent(one) ? [[keys[at], one.value]] : []))));
    });
  });
}

/** A table's column, by index. */
export function walk(session: Session, column: string): Promise<Map<string, Value>> {
  const values = new Map<string, Value>();
  let seen = 0;
  // True ends the walk.
  const feed = (varbinds: Varbind[]): boolean => {
    for (const one of varbinds) if (isPresent(one)) values.set(one.oid.slice(column.length + 1), one.value);
    seen += varbinds.length;
    return seen > MAX_ROWS;
  };
  return new Promise((resolve, reject) =>
    session.subtree(column, feed, (error) => (error ? reject(error) : resolve(values))),
  );
}

/** Devices pad their strings with spaces, or end them as C does. */
export function textOf(value: Value | undefined): string {
  return (String(value ?? "").split("\0")[0] ?? "").trim();
}

/** A counter in decimal, since it may pass 2^53. */
export function countOf(value: Value | undefined): string | undefined {
  if (Buffer.isBuffer(value)) return BigInt(`0x0${value.toString("hex")}`).toString();
  return typeof value === "number" ? String(value >>> 0) : undefined;
}

function isPresent(varbind: Varbind): varbind is Varbind & { value: Value } {
  return !snmp.isVarbindError(varbind) && varbind.value !== null;
}

function explain(error: unknown): string {
  if (error instanceof Error && error.name === "RequestTimedOutError") {
    return "No answer. Check the address, its access list and the credentials";
  }
  // The library quotes both communities where they differ.
  return /community '/i.test(messageOf(error)) ? "It answered with another community" : messageOf(error);
}

async function openSession(device: Device): Promise<Session> {
  const { address, family } = await lookup(device.address.host);
  const transport = family === 6 ? "udp6" : "udp4";
  const options: SessionOptions = { port: device.address.port, transport, timeout: TIMEOUT_MS, retries: 1 };
  const [community, authKey, privKey] = await Promise.all(
    [device.community, device.authKey, device.privKey].map((secret) => secret && readSecret(secret)),
  );
  if (community) return snmp.createSession(address, community, { ...options, version: snmp.Version2c });
  const user = {
    name: device.user ?? "",
    level: snmp.SecurityLevel[privKey ? "authPriv" : authKey ? "authNoPriv" : "noAuthNoPriv"],
    ...(authKey && { authProtocol: snmp.AuthProtocols[device.authProtocol], authKey }),
    ...(privKey && { privProtocol: snmp.PrivProtocols[device.privProtocol], privKey }),
  };
  return snmp.createV3Session(address, user, { ...options, context: device.context });
}

async function readSecret({ from, name }: Secret): Promise<string> {
  const text = from === "env" ? process.env[name] : await readFile(name, "utf8");
  const secret = text?.replace(/^\ufeff|[\r\n]+$/g, "");
  if (!secret) throw new Error(`The ${from === "env" ? "variable" : "file"} ${name} holds no secret. Set it`);
  return secret;
}
