import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { readCredentials } from "../security.ts";
import { issueCredentials, signingKeyOf } from "./authority.ts";
import type { Role } from "./roles.ts";

/** The Secrets that the chart mounts, as a list for `kubectl apply`. Each pod gets only its own. */
export async function kubernetesSecrets(dir: string, cluster: string): Promise<object> {
  const issue = async (role: Role): Promise<string> => (await issueCredentials(dir, role, [cluster]).next()).value;
  const creds = async (role: Role): Promise<string> => readFileSync(await issue(role), "utf8");
  // From the coordinator's own key, so that the tokens stay the same until that is rotated.
  const { seed } = readCredentials(await issue("coordinator"));
  const tokenFor = (use: string): string => createHmac("sha256", seed).update(use).digest("hex");
  const secrets = {
    agent: { creds: await creds("joiner") },
    enroller: { creds: await creds("enroller"), "signing-key": signingKeyOf(dir, "agent") },
    coordinator: { creds: await creds("coordinator"), token: tokenFor("operator"), "read-token": tokenFor("reader") },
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
