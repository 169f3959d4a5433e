// Reads one interface's counters (IF-MIB, RFC 2863).
import { lookup } from "node:dns/promises";
import { readFile } from "node:fs/promises";
import snmp, { type Session, type SessionOptions, type Varbind } from "net-snmp";
import { systemClock } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { nearest } from "../../base/names.ts";
import type { Secret, SnmpSettings } from "../../config/wan.ts";
import type { CounterSample } from "../../correlator/wan/counters.ts";

const TIMEOUT_MS = 1500;
const MAX_INTERFACES = 100_000;
const UPTIME = "1.3.6.1.2.1.1.3.0";
const IF_TABLE = "1.3.6.1.2.1.2.2.1";
const IF_X_TABLE = "1.3.6.1.2.1.31.1.1.1";
const COLUMNS = {
  name: `${IF_X_TABLE}.1`,
  description: `${IF_TABLE}.2`,
  in32: `${IF_TABLE}.10`,
  out32: `${IF_TABLE}.16`,
  in64: `${IF_X_TABLE}.6`,
  out64: `${IF_X_TABLE}.10`,
  speed: `${IF_TABLE}.5`,
  megabits: `${IF_X_TABLE}.15`,
  discontinuity: `${IF_X_TABLE}.19`,
};

type Values = Partial<Record<keyof typeof COLUMNS | "uptime", Varbind["value"]>>;

/** Gives a function that takes one sample. Its errors say what to do, and never hold a secret. */
export function counterSampler(settings: SnmpSettings): () => Promise<CounterSample> {
  const wanted = settings.interface;
  const byIndex = /^\d+$/.test(wanted);
  let index = byIndex ? wanted : undefined;

  async function sample(session: Session): Promise<CounterSample> {
    let values = index === undefined ? {} : await readInterface(session, index);
    // A restart or a new line card can renumber the interfaces.
    if (!byIndex && String(values.name) !== wanted && String(values.description) !== wanted) {
      index = await findInterface(session, wanted);
      values = await readInterface(session, index);
    }
    const wide = values.in64 !== undefined && values.out64 !== undefined;
    const [inOctets, outOctets] = (wide ? [values.in64, values.out64] : [values.in32, values.out32]).map(decimal);
    if (inOctets === undefined || outOctets === undefined || values.uptime === undefined) {
      throw new Error(`It shows no counters for interface ${wanted}, or no sysUpTime. Check its SNMP view`);
    }
    // ifSpeed stops at 4.29 Gbit/s, and ifHighSpeed is in whole Mbit/s.
    const [speed, megabits] = [Number(values.speed ?? 0), Number(values.megabits ?? 0)];
    return {
      atUs: systemClock.nowUs(),
      epoch: `${settings.address.host} ${settings.address.port} ${index} ${values.discontinuity ?? 0}`,
      uptimeTicks: Number(values.uptime),
      width: wide ? 64 : 32,
      inOctets,
      outOctets,
      bitsPerSecond: (speed > 0 && speed < 2 ** 32 - 1 ? speed : megabits * 1e6) || null,
    };
  }

  // A session for each sample: it picks up a changed secret or address, and a restarted router's new engine time.
  return async () => {
    let session: Session | undefined;
    try {
      session = await openSession(settings);
      // A datagram that cannot be parsed. The request then times out.
      session.on("error", () => {});
      return await sample(session);
    } catch (error) {
      throw new Error(`Cannot poll ${settings.address.host}: ${explain(error)}.`);
    } finally {
      session?.close();
    }
  };
}

function explain(error: unknown): string {
  if (error instanceof Error && error.name === "RequestTimedOutError") {
    return "No answer. Check the address, the router's access list and the credentials";
  }
  // The library quotes both communities where they differ.
  return /community '/i.test(messageOf(error)) ? "It answered with another community" : messageOf(error);
}

async function openSession(settings: SnmpSettings): Promise<Session> {
  const { address, family } = await lookup(settings.address.host);
  const transport = family === 6 ? "udp6" : "udp4";
  const options: SessionOptions = { port: settings.address.port, transport, timeout: TIMEOUT_MS, retries: 1 };
  const [community, authKey, privKey] = await Promise.all(
    [settings.community, settings.authKey, settings.privKey].map((secret) => secret && readSecret(secret)),
  );
  if (community) return snmp.createSession(address, community, { ...options, version: snmp.Version2c });
  const user = {
    name: settings.user ?? "",
    level: snmp.SecurityLevel[privKey ? "authPriv" : authKey ? "authNoPriv" : "noAuthNoPriv"],
    ...(authKey && { authProtocol: snmp.AuthProtocols[settings.authProtocol], authKey }),
    ...(privKey && { privProtocol: snmp.PrivProtocols[settings.privProtocol], privKey }),
  };
  return snmp.createV3Session(address, user, { ...options, context: settings.context });
}

async function readSecret({ from, name }: Secret): Promise<string> {
  const text = from === "env" ? process.env[name] : await readFile(name, "utf8");
  const secret = text?.replace(/^\ufeff|[\r\n]+$/g, "");
  if (!secret) throw new Error(`The ${from === "env" ? "variable" : "file"} ${name} holds no secret. Set it`);
  return secret;
}

function readInterface(session: Session, index: string): Promise<Values> {
  const keys = ["uptime", ...Object.keys(COLUMNS)];
  return new Promise((resolve, reject) => {
    session.get([UPTIME, ...Object.values(COLUMNS).map((column) => `${column}.${index}`)], (error, varbinds = []) => {
      if (error) return reject(error);
      const present = varbinds.flatMap((varbind, at) =>
        snmp.isVarbindError(varbind) ? [] : [[keys[at], varbind.value]],
      );
      resolve(Object.fromEntries(present));
    });
  });
}

async function findInterface(session: Session, wanted: string): Promise<string> {
  const indexes = new Map<string, string>();
  for (const column of [COLUMNS.name, COLUMNS.description]) {
    let seen = 0;
    // True ends the walk.
    const feed = (varbinds: Varbind[]): boolean => {
      for (const { oid, value } of varbinds) indexes.set(String(value), oid.slice(column.length + 1));
      seen += varbinds.length;
      return indexes.has(wanted) || seen > MAX_INTERFACES;
    };
    await new Promise((resolve, reject) =>
      session.subtree(column, feed, (error) => (error ? reject(error) : resolve(null))),
    );
    const index = indexes.get(wanted);
    if (index !== undefined) return index;
  }
  const guess = nearest(wanted, indexes.keys());
  throw new Error(
    `It has no interface "${wanted}". ${guess ? `The nearest is "${guess}"` : "Give its ifName or ifIndex"}`,
  );
}

function decimal(value: Varbind["value"] | undefined): string | undefined {
  if (Buffer.isBuffer(value)) return BigInt(`0x0${value.toString("hex")}`).toString();
  return typeof value === "number" ? String(value >>> 0) : undefined;
}
