import { z } from "zod";
import { Id, Name, Text } from "../../base/names.ts";
import { INCIDENT_LIMITS, INCIDENT_QUERIES } from "../../events/reports/incidents.ts";
import { Report } from "../../events/reports/report.ts";
import {
  CaptureProgress,
  CaptureRequest,
  CaptureRow,
  CONTROL,
  REPORT_QUERIES,
  STATE_QUERIES,
} from "../../events/requests/api.ts";
import { countUpTo, flag, pastUs } from "./query-fields.ts";
import { type Route, route } from "./route.ts";

const nothing = z.strictObject({});
const range = { since: pastUs.optional(), until: pastUs.optional() };
const workload = Text.min(1).describe("Only the captures in which this workload or task ran").optional();

export const CAPTURE_ROUTES: Route[] = [
  route({
    method: "get",
    path: "/status",
    id: "getStatus",
    summary: "The leader, the racks, and whether sampling is paused",
    input: nothing,
    answers: { 200: { description: "The fleet's status", schema: STATE_QUERIES.status.answer } },
    handle: async (client) => ({ body: await client.state("status", {}) }),
  }),
  route({
    method: "get",
    path: "/hosts",
    id: "listHosts",
    summary: "The roster",
    input: z.strictObject({ rack: Name.optional() }),
    answers: { 200: { description: "Hosts, by rack", schema: STATE_QUERIES.hosts.answer } },
    handle: async (client, query) => ({ body: await client.state.json("hosts", query) }),
  }),
  route({
    method: "get",
    path: "/sweeps",
    id: "listSweeps",
    summary: "The running sweeps, and the last 100",
    input: nothing,
    answers: { 200: { description: "Oldest first", schema: STATE_QUERIES.sweeps.answer } },
    handle: async (client) => ({ body: await client.state("sweeps", {}) }),
  }),
  route({
    method: "get",
    path: "/fleet",
    id: "getFleet",
    summary: "Contention, bursts and loss across racks and workloads",
    input: z.strictObject({
      ...range,
      racks: Text.describe("A pattern, such as row-3-*").optional(),
      workload,
      most: countUpTo(20_000).optional(),
    }),
    answers: { 200: { description: "Fleet statistics", schema: REPORT_QUERIES.fleet.answer } },
    async handle(client, { since: sinceUs, until: untilUs, racks, ...rest }) {
      return {
        body: await client.reports.json("fleet", { sinceUs, untilUs, racks: racks ? [racks] : undefined, ...rest }),
      };
    },
  }),
  route({
    method: "get",
    path: "/incidents",
    id: "listIncidents",
    summary: "Triggered captures, of the last day by default, with the repeats of one cause as one",
    input: z.strictObject({
      ...range,
      rack: Name.optional(),
      workload: Text.min(1).optional(),
      limit: countUpTo(INCIDENT_LIMITS.listed).optional(),
    }),
    answers: {
      200: {
        description: "The open ones first, and then those that lost the most",
        schema: INCIDENT_QUERIES.incidents.answer,
      },
    },
    handle: async (client, { since: sinceUs, until: untilUs, ...rest }) => ({
      body: await client.incidents.json("incidents", { sinceUs, untilUs, ...rest }),
    }),
  }),
  route({
    method: "get",
    path: "/captures",
    id: "listCaptures",
    summary: "Captures, newest first",
    input: z.strictObject({
      ...range,
      rack: Name.optional(),
      workload,
      lossy: flag.optional(),
      after: Id.describe("For the next page: the last capture on this one").optional(),
      limit: countUpTo(10_000).optional(),
    }),
    answers: {
      200: {
        description: "Those with no report yet come first",
        schema: z.array(z.union([CaptureRow, CaptureProgress])),
      },
    },
    handle: async (client, { since: sinceUs, until: untilUs, ...rest }) => ({
      body: await client.captures({ sinceUs, untilUs, ...rest }),
    }),
  }),
  route({
    method: "post",
    path: "/captures",
    id: "requestCapture",
    summary: "Requests a capture of a rack, or of a host's rack",
    input: CaptureRequest.strict(),
    answers: { 202: { description: "The request is in the log", schema: CONTROL.capture.answer } },
    handle: async (client, request) => ({ status: 202, body: await client.requestCapture(request) }),
  }),
  route({
    method: "get",
    path: "/captures/{captureId}",
    id: "getCapture",
    summary: "A capture's newest report, or its progress",
    input: z.strictObject({ captureId: Id, series: flag.describe("Adds the per-bucket arrays").optional() }),
    answers: {
      200: { description: "The report", schema: Report },
      202: { description: "There is no report yet", schema: CaptureProgress },
    },
    async handle(client, { captureId, series }) {
      const [progress] = await client.state("pending", { captureId });
      return progress
        ? { status: 202, body: progress }
        : { body: await client.reports.json("report", { captureId, series }) };
    },
  }),
  route({
    method: "get",
    path: "/captures/{captureId}/parts/{part}",
    id: "getCapturePart",
    summary: "A part of a report, as the page draws it. It changes with the page: programs should use getCapture",
    input: REPORT_QUERIES.part.request.strict(),
    answers: {
      200: { description: "The part", schema: REPORT_QUERIES.part.answer },
      202: { description: "There is no report yet", schema: CaptureProgress },
    },
    async handle(client, request) {
      const [progress] = await client.state("pending", {
        captureId: request.captureId,
        withSenders: request.part === "picture",
      });
      return progress ? { status: 202, body: progress } : { body: await client.reports.json("part", request) };
    },
  }),
];
