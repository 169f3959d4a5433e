import { z } from "zod";
import { Name, Text } from "../../base/names.ts";
import { compare, readPair } from "../../client/compare.ts";
import { describeWorkload } from "../../client/workload.ts";
import { Comparison } from "../../events/reports/comparison.ts";
import { WORKLOAD_LIMITS, WorkloadReport } from "../../events/reports/workload.ts";
import { countUpTo, pastUs } from "./query-fields.ts";
import { type Route, route } from "./route.ts";

const side = Text.describe("A capture's id, or with `rack` a time range such as 2h..1h");

export const ANSWER_ROUTES: Route[] = [
  route({
    method: "get",
    path: "/workload",
    id: "getWorkload",
    summary: "One task or workload, across racks, captures and links",
    input: z.strictObject({
      name: Text.min(1),
      since: pastUs.optional(),
      until: pastUs.optional(),
      limit: countUpTo(WORKLOAD_LIMITS.captures).optional(),
    }),
    answers: { 200: { description: "Over the last day by default", schema: WorkloadReport } },
    handle: async (client, { name, since: sinceUs, until: untilUs, limit }) => ({
      body: await describeWorkload(client, name, { sinceUs, untilUs, limit }),
    }),
  }),
  route({
    method: "get",
    path: "/compare",
    id: "compare",
    summary: "Two captures, or two time ranges of a rack",
    input: z.strictObject({ a: side, b: side, rack: Name.optional() }),
    answers: { 200: { description: "Whether B is better than A", schema: Comparison } },
    handle: async (client, { a, b, rack }) => ({ body: await compare(client, readPair(a, b, rack)) }),
  }),
];
