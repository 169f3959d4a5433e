import { z } from "zod";
import { field } from "../../base/field.ts";
import { oneOf } from "../../config/fields.ts";
import { MAX_TELEMETRY_BYTES, Telemetry, TelemetryReceipt } from "../../events/wan/telemetry.ts";
import { MAX_WAN_ROWS, WAN_KEYS, WAN_QUERIES, WanQuery } from "../../events/wan/usage.ts";
import { countUpTo, fromText, pastUs } from "./query-fields.ts";
import { type Route, route } from "./route.ts";

const keys = field((text): unknown[] => text.split(",")).pipe(z.array(oneOf(WAN_KEYS)).max(WAN_KEYS.length));

export const WAN_ROUTES: Route[] = [
  route({
    method: "get",
    path: "/links",
    id: "listLinks",
    summary: "The links between sites, and how full each is",
    input: z.strictObject({}),
    answers: { 200: { description: "The configured links", schema: WAN_QUERIES.links.answer } },
    handle: async (client) => ({ body: await client.wan("links", {}) }),
  }),
  route({
    method: "get",
    path: "/wan",
    id: "getWanUsage",
    summary: "Who moved bytes between sites, reconciled with a link's router",
    input: WanQuery.omit({ sinceUs: true, untilUs: true })
      .extend({
        by: fromText(keys, `Any of ${WAN_KEYS.join(", ")}, with commas`).optional(),
        since: pastUs.optional(),
        until: pastUs.optional(),
        limit: countUpTo(MAX_WAN_ROWS).optional(),
      })
      .strict(),
    answers: { 200: { description: "Usage", schema: WAN_QUERIES.usage.answer } },
    handle: async (client, { since: sinceUs, until: untilUs, ...rest }) => ({
      body: await client.wan.json("usage", { sinceUs, untilUs, ...rest }),
    }),
  }),
  route({
    method: "post",
    path: "/telemetry",
    id: "sendTelemetry",
    summary: "A mirror or a cache says on whose behalf it worked",
    input: Telemetry,
    maxBodyBytes: MAX_TELEMETRY_BYTES,
    answers: { 200: { description: "The records are stored", schema: TelemetryReceipt } },
    handle: async (client, _, body) => ({ body: await client.sendTelemetry(body) }),
  }),
];
