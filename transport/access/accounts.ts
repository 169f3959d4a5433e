// NATS checks the subject of a message but not its reply subject, and JetStream answers wherever it is asked to. In one
// account, any client could so have the server write into the log. Hence two: the coordinators and
// the streams in `core`, everyone else in `edge`. A reply subject never leads out of its own account.
import { createPrivateKey, sign } from "node:crypto";
import { type Account, type Export, encodeAccount, encodeOperator, encodeUser, fmtCreds } from "@nats-io/jwt";
import { createAccount, createOperator, createUser, fromSeed, type KeyPair } from "@nats-io/nkeys";
import { z } from "zod";
import { CROSSINGS, grantOf, type Role } from "./roles.ts";

/** Longer than any answer takes, and than a consumer's longest pull. */
const ANSWER_NS = 120e9;
/** What comes before the 32 bytes of a seed. */
const ED25519_PKCS8 = Buffer.from("302e020100300506032b657004220420", "hex");
const UNLIMITED = { subs: -1, conn: -1, leaf: -1, imports: -1, exports: -1, data: -1, payload: -1, wildcards: true };
const JETSTREAM = { disk_storage: -1, mem_storage: -1, streams: -1, consumer: -1 };

const Revoked = z.record(z.string(), z.int());

/** The seeds that sign everything. A revoked key has the time, in seconds, up to which its credentials are refused. */
export const Keys = z.object({
  operator: z.string(),
  /** Signed once, because a server refuses to reload a file in which it has changed. */
  operatorJwt: z.string(),
  system: z.string(),
  core: z.string(),
  edge: z.string(),
  revoked: z.object({ core: Revoked, edge: Revoked }),
});
export type Keys = z.infer<typeof Keys>;

export async function newKeys(): Promise<Keys> {
  const [operator, system] = [createOperator(), createAccount()];
  return {
    operator: seedOf(operator),
    operatorJwt: await encodeOperator("rackscope", operator, { system_account: system.getPublicKey() }),
    system: seedOf(system),
    core: seedOf(createAccount()),
    edge: seedOf(createAccount()),
    revoked: { core: {}, edge: {} },
  };
}

export function accountOf(role: Role): "core" | "edge" {
  return role === "coordinator" ? "core" : "edge";
}

/** The part of nats-server's configuration that says whom to trust. It holds no secret. */
export async function accountsConfig(keys: Keys): Promise<string> {
  const [signer, system, core, edge] = [load(keys.operator), load(keys.system), load(keys.core), load(keys.edge)];
  const services = (subjects: string[], response_type: "Singleton" | "Stream"): Export[] =>
    subjects.map((subject) => ({
      name: subject,
      subject,
      type: "service",
      response_type,
      response_threshold: ANSWER_NS,
    }));
  const ofCore: Export[] = [
    ...services(CROSSINGS.toCoordinator, "Singleton"),
    ...services(CROSSINGS.callsToCoordinator, "Stream"),
    ...CROSSINGS.fromCoordinator.map((subject): Export => ({ name: subject, subject, type: "stream" })),
  ];
  const ofEdge = services(CROSSINGS.callsFromCoordinator, "Stream");
  const from = (account: KeyPair, exports: Export[]): Account["imports"] =>
    exports.map(({ name, subject, type }) => ({ name, subject, type, account: account.getPublicKey() }));
  const entry = async (name: string, pair: KeyPair, account: Partial<Account>): Promise<string> =>
    `  # ${name}\n  ${pair.getPublicKey()}: "${await encodeAccount(name, pair, { limits: UNLIMITED, ...account }, { signer })}"`;
  return [
    "# Written by `rackscope credentials`.",
    `operator: "${keys.operatorJwt}"`,
    `system_account: ${system.getPublicKey()}`,
    "# Credentials carry their permissions, and travel in one line.",
    "max_control_line: 32768",
    "resolver: MEMORY",
    "resolver_preload: {",
    await entry("system", system, {}),
    await entry("core", core, {
      limits: { ...UNLIMITED, ...JETSTREAM },
      exports: ofCore,
      imports: from(edge, ofEdge),
      revocations: keys.revoked.core,
    }),
    await entry("edge", edge, { exports: ofEdge, imports: from(core, ofCore), revocations: keys.revoked.edge }),
    "}\n",
  ].join("\n");
}

/** Gives what signs a role's credentials: for a new user, or anew for the user of `seed`. */
export function userSigner(
  keys: Keys,
  role: Role,
): (name: string, seed?: string, lifetimeS?: number) => Promise<string> {
  const account = load(keys[accountOf(role)]);
  return async (name, seed, lifetimeS) => {
    const user = load(seed ?? seedOf(createUser()));
    return Buffer.from(fmtCreds(await signUser(account, role, name, user, lifetimeS), user)).toString();
  };
}

/** Gives what signs a key whose seed only its agent has. */
export function agentSigner(
  accountSeed: string,
): (host: string, publicKey: string, lifetimeS: number) => Promise<string> {
  const account = load(accountSeed);
  return (host, publicKey, lifetimeS) => signUser(account, "agent", host, publicKey, lifetimeS);
}

function signUser(
  account: KeyPair,
  role: Role,
  name: string,
  user: KeyPair | string,
  lifetimeS?: number,
): Promise<string> {
  const { publish, subscribe } = grantOf(role, name);
  // The library's base64 takes only Latin-1.
  const label = `${role} ${name.replace(/[^ -~]+/gu, encodeURIComponent)}`;
  const validity = lifetimeS ? { exp: Math.floor(Date.now() / 1000) + lifetimeS } : {};
  return encodeUser(label, user, account, { pub: { allow: publish }, sub: { allow: subscribe } }, validity);
}

/** The library derives a key anew at each use, in JavaScript, which is most of the cost of issuing for a fleet. */
function load(seed: string): KeyPair {
  const pair = fromSeed(Buffer.from(seed)) as KeyPair & { getRawSeed(): Uint8Array };
  const key = createPrivateKey({
    key: Buffer.concat([ED25519_PKCS8, pair.getRawSeed()]),
    format: "der",
    type: "pkcs8",
  });
  const publicKey = pair.getPublicKey();
  const derive = pair.getPrivateKey.bind(pair);
  let privateKey: Uint8Array | undefined;
  return Object.assign(pair, {
    getPublicKey: () => publicKey,
    getPrivateKey: () => (privateKey ??= derive()),
    sign: (input: Uint8Array) => sign(null, input, key),
  });
}

function seedOf(pair: KeyPair): string {
  return Buffer.from(pair.getSeed()).toString();
}
