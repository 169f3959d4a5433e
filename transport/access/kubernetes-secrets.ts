import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { issueCredentials, signingKeyOf } from "./authority.ts";
import type { Role } from "./roles.ts";

/** The Secrets that the chart mounts, as a list for `kubectl apply`. Each pod gets only its own. */
export async function kubernetesSecrets(dir: string, cluster: string): Promise<object> {
  const creds = async (role: Role): Promise<string> =>
    readFileSync((await issueCredentials(dir, role, [cluster]).next()).value, "utf8");
  const coordinator = await creds("coordinator");
  // From a key that stays out of the cluster, so that the tokens are the same each time.
  const tokenFor = (use: string): string =>
    createHmac("sha256", signingKeyOf(dir, "coordinator")).update(`${use} ${cluster}`).digest("hex");
  const secrets = {
    agent: { creds: await creds("joiner") },
    enroller: { creds: await creds("enroller"), "signing-key": signingKeyOf(dir, "agent") },
    coordinator: { creds: coordinator, token: tokenFor("operator"), "read-token": tokenFor("reader") },
    extender: { creds: await creds("consumer") },
  };
  const items = Object.entries(secrets).map(([part, stringData]) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: `rackscope-${part}` },
    stringData,
  }));
  return { apiVersion: "v1", kind: "List", items };
}
