// Asks the cluster's API server, from inside a pod, which node an agent's token is bound to.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { json } from "node:stream/consumers";
import { z } from "zod";
import { RackscopeError, UsageError } from "../../base/errors.ts";

const OWN_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
/** A token for it is of no use at the API server, nor the API server's here. */
const AUDIENCE = "rackscope";
const TIMEOUT_MS = 10_000;

const Review = z.object({
  status: z.object({
    authenticated: z.boolean().default(false),
    audiences: z.array(z.string()).default([]),
    user: z
      .object({ username: z.string().optional(), extra: z.record(z.string(), z.array(z.string())).optional() })
      .optional(),
  }),
});
const Node = z.object({ metadata: z.object({ labels: z.record(z.string(), z.string()).default({}) }) });

export interface AgentsInCluster {
  /** NAMESPACE:NAME. */
  serviceAccount: string;
  rackLabel?: string;
}

export function checkInCluster(): void {
  if (process.env.KUBERNETES_SERVICE_HOST) return;
  throw new UsageError("The enroller runs only in a Kubernetes pod.", "Install the chart: see docs/kubernetes.md.");
}

export async function nodeOfToken(
  token: string,
  { serviceAccount, rackLabel }: AgentsInCluster,
): Promise<{ host: string; rack: string | null }> {
  const review = await ask("/apis/authentication.k8s.io/v1/tokenreviews", { spec: { token, audiences: [AUDIENCE] } });
  const host = boundNode(review, serviceAccount);
  if (!rackLabel) return { host, rack: null };
  const rack = Node.parse(await ask(`/api/v1/nodes/${encodeURIComponent(host)}`)).metadata.labels[rackLabel];
  if (rack) return { host, rack };
  const remedy = `Run: kubectl label node ${host} ${rackLabel}=RACK`;
  throw new RackscopeError("no-rack", `Node ${host} has no label ${rackLabel}.`, remedy);
}

/** `review` is the answer to a TokenReview. */
export function boundNode(review: unknown, serviceAccount: string): string {
  const { authenticated, audiences, user } = Review.parse(review).status;
  if (!authenticated || !audiences.includes(AUDIENCE) || user?.username !== `system:serviceaccount:${serviceAccount}`) {
    const remedy = `Send a token of ${serviceAccount}, for the audience ${AUDIENCE}.`;
    throw new RackscopeError("not-an-agent", "Kubernetes does not know that token as an agent's.", remedy);
  }
  const node = user.extra?.["authentication.kubernetes.io/node-name"]?.[0];
  if (node) return node;
  throw new RackscopeError(
    "not-an-agent",
    "That token is bound to no node.",
    "Use a pod's, on Kubernetes 1.30 or later.",
  );
}

async function ask(path: string, body?: object): Promise<unknown> {
  const sent = request({
    host: process.env.KUBERNETES_SERVICE_HOST,
    port: process.env.KUBERNETES_SERVICE_PORT,
    path,
    method: body ? "POST" : "GET",
    ca: readFileSync(`${OWN_ACCOUNT}/ca.crt`),
    headers: {
      authorization: `Bearer ${readFileSync(`${OWN_ACCOUNT}/token`, "utf8").trim()}`,
      "content-type": "application/json",
    },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).end(JSON.stringify(body));
  const [response] = await once(sent, "response");
  const answer = await json(response);
  if (response.statusCode < 300) return answer;
  throw new Error(`Kubernetes answered ${response.statusCode} for ${path}.`);
}
