// The page, the HTTP API and the metrics. A route holds no state: it asks the leader through the same client as the
// command line, so a standby can serve it too. guard.ts checks each request first, and openapi.ts describes the routes.
import { isAscii } from "node:buffer";
import { type Context, Hono } from "hono";
import { compress } from "hono/compress";
import { secureHeaders } from "hono/secure-headers";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { RackscopeError, UsageError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import type { Logger } from "../../base/logger.ts";
import { printable } from "../../base/printable.ts";
import { Client } from "../../client/client.ts";
import { renderPage } from "../../formats/html.ts";
import type { Access } from "./access.ts";
import { ANSWER_ROUTES } from "./answer-routes.ts";
import { CAPTURE_ROUTES } from "./capture-routes.ts";
import { callerOf, checkOperates, sameSiteOnly } from "./guard.ts";
import { openApiDocument } from "./openapi.ts";
import type { Route } from "./route.ts";
import { WAN_ROUTES } from "./wan-routes.ts";

const BASE = "/api/v1";
const MAX_DISCARDED_BYTES = 16 * 1024 * 1024;
const ROUTES = [...CAPTURE_ROUTES, ...WAN_ROUTES, ...ANSWER_ROUTES];

const STATUSES: [RegExp, ContentfulStatusCode][] = [
  [/^(usage|malformed)$/, 400],
  [/^no-token$/, 401],
  [/^(cross-site|read-only|no-group)$/, 403],
  [/^unknown-/, 404],
  [/^(paused|rack-busy|no-sites)$/, 409],
  [/^too-large$/, 413],
  [/^not-json$/, 415],
  [/^queue-full$/, 429],
  [/^internal$/, 500],
];

export interface Monitoring {
  /** Prometheus text. */
  metrics(): Promise<string>;
  /** What is wrong, or null. */
  trouble(): string | null;
}

export interface AppOptions {
  /** The API goes through NATS like any client, so a standby serves it too. */
  client: Client;
  access: Access;
  monitoring: Monitoring;
  log: Logger;
}

export function createApp({ client, access, monitoring, log }: AppOptions): Hono {
  const app = new Hono();
  app.use(secureHeaders({ strictTransportSecurity: false, xFrameOptions: "DENY" }), compress());
  const page = renderPage();
  app.get("/", (context) => context.html(page));
  app.get("/healthz", (context) => {
    const trouble = monitoring.trouble();
    return context.text(`${trouble ?? "ok"}\n`, trouble ? 503 : 200);
  });
  for (const path of ["/api/*", "/metrics"]) {
    app.use(path, sameSiteOnly(), ({ req }, next) => {
      const caller = callerOf(access, req);
      if (req.method !== "GET" && req.method !== "HEAD") checkOperates(caller);
      return next();
    });
  }
  app.get("/metrics", async (context) => context.text(await monitoring.metrics()));
  app.get(`${BASE}/openapi.json`, (context) => context.json(openApiDocument(ROUTES, BASE)));

  for (const route of ROUTES) {
    const path = BASE + route.path.replace(/\{(\w+)\}/g, ":$1");
    app.on(route.method, path, async (context) => {
      const sent = await readBody(context, route.maxBodyBytes ?? LIMITS.requestBytes);
      const asCaller = new Client(client.connection, client.clock, callerOf(access, context.req).name);
      const { status = 200, body } = await route.handle(asCaller, inputOf(route, context, sent), sent);
      return answer(context, body, status);
    });
  }

  app.all("/api/*", ({ req }) => {
    throw new RackscopeError("unknown-route", `There is no ${req.method} ${req.path}.`, `See ${BASE}/openapi.json.`);
  });
  app.onError((error, context) => {
    const known = error instanceof RackscopeError;
    if (!known) log.error({ path: context.req.path, err: error }, "an HTTP request failed");
    const { code, message, remedy } = known ? error : new RackscopeError("internal", "That failed.", "See the log.");
    if (code === "no-token") context.header("WWW-Authenticate", "Bearer");
    return answer(context, { code, message, remedy }, STATUSES.find(([codes]) => codes.test(code))?.[1] ?? 503);
  });
  return app;
}

/** JSON leaves some characters raw that curl's terminal would act on. A large report seldom needs decoding for that. */
function answer(context: Context, body: unknown, status: ContentfulStatusCode): Response {
  const headers = { "Content-Type": "application/json", "Cache-Control": "no-store" };
  if (!(body instanceof Uint8Array)) return context.body(printable(JSON.stringify(body)), status, headers);
  const json = isAscii(body) ? new Uint8Array(body) : printable(new TextDecoder().decode(body));
  return context.body(json, status, headers);
}

/** A body that is too large is still read to its end, or the client's next request on the connection would be lost. */
async function readBody(context: Context, maxBytes: number): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of context.req.raw.body?.values({ preventCancel: true }) ?? []) {
    length += chunk.length;
    if (length <= maxBytes) chunks.push(chunk);
    if (length <= MAX_DISCARDED_BYTES) continue;
    context.header("Connection", "close");
    break;
  }
  if (length <= maxBytes) return Buffer.concat(chunks);
  throw new RackscopeError("too-large", `The body is over ${maxBytes / 1024} KiB.`, "Send less at a time.");
}

function inputOf({ method, input }: Route, { req }: Context, body: Uint8Array): unknown {
  // A form on another site cannot send this type.
  if (method === "post" && !/^application\/json\b/i.test(req.header("content-type") ?? "")) {
    throw new RackscopeError("not-json", "The body must be JSON.", "Send Content-Type: application/json.");
  }
  const remedy = `See ${BASE}/openapi.json.`;
  let given: unknown = { ...req.query(), ...req.param() };
  try {
    if (method === "post") given = JSON.parse(new TextDecoder().decode(body));
  } catch {
    throw new UsageError("The body is not valid JSON.", remedy);
  }
  const { data, error } = input.safeParse(given);
  const [issue] = error?.issues ?? [];
  if (issue) throw new UsageError([issue.path.join("."), issue.message].filter(Boolean).join(": "), remedy);
  return data;
}
