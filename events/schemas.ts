import { z } from "zod";
import { IncidentEvent } from "./reports/incidents.ts";
import { Report } from "./reports/report.ts";
import { PublishedAdvice, ReportEvent } from "./reports/report-event.ts";
import { CaptureRequest } from "./requests/api.ts";
import { LinkEvent } from "./wan/usage.ts";

const CONTRACTS: Record<string, [description: string, contract: z.ZodType]> = {
  "report-event": ["The CloudEvent on rackscope.reports.<rack>.", ReportEvent],
  advice: ["A rack's advice: data.advice in the report event.", PublishedAdvice],
  report: ["What sample, capture, show and analyze print with --json.", Report],
  "capture-request": ["A request for a capture.", CaptureRequest],
  "incident-event": ["The CloudEvent of an incident's opening or closing.", IncidentEvent],
  "link-event": ["The CloudEvent on rackscope.links.<link>.", LinkEvent],
};

/** As input, so that objects stay open: a later release may add fields, and a consumer must let them pass. */
export function jsonSchemas(): { name: string; schema: object }[] {
  return Object.entries(CONTRACTS).map(([name, [description, contract]]) => {
    const generated = z.toJSONSchema(contract, {
      io: "input",
      override({ jsonSchema }) {
        // A record keyed by an enum, such as the counters, may gain keys too.
        if (jsonSchema.propertyNames) delete jsonSchema.propertyNames;
      },
    });
    return { name, schema: { title: `rackscope ${name}`, description, ...generated } };
  });
}
