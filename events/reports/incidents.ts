import { z } from "zod";
import { Id, Name, Text, TimeUs } from "../../base/names.ts";
import { versionedReader } from "../versions.ts";

export const INCIDENT_LIMITS = { listed: 10_000, eventsPerAnswer: 500 } as const;

/** The `kind` of a triggered capture in which no rule found a cause. */
export const UNEXPLAINED = "unexplained";

/** The triggered captures of one rack that have one kind of finding about one workload. */
export const Incident = z.object({
  rack: Name,
  /** A finding's kind, or `unexplained`. New kinds may appear. */
  kind: z.string(),
  /** The culprit, or else the victim. Null where the finding names neither. */
  workload: Text.nullable(),
  open: z.boolean(),
  /** The first signs of its first and its last episode, in RFC 3339 UTC. */
  first: z.string(),
  last: z.string(),
  /** Of captures. An episode that a cooldown or the budget passed over has none. */
  count: z.int().positive(),
  /** On the findings' hosts, in those captures. Null where none of them counted loss. */
  lostPackets: z.number().nonnegative().nullable(),
  /** False where `lostPackets` is a lower bound. */
  lossExact: z.boolean(),
  /** The capture that lost the most. */
  worstCaptureId: Id,
});
export type Incident = z.infer<typeof Incident>;

/** A structured CloudEvent. An incident has one of each type, and both have its `incidentId`. */
export const IncidentEvent = z.object({
  specversion: z.literal("1.0"),
  type: z.enum(["rackscope.incident.opened.v1", "rackscope.incident.closed.v1"]),
  source: z.string(),
  /** `incidentId:opened` or `incidentId:closed` */
  id: z.string(),
  /** The rack. */
  subject: Name,
  time: z.string(),
  datacontenttype: z.literal("application/json"),
  data: Incident.extend({ incidentId: Id }),
});
export type IncidentEvent = z.infer<typeof IncidentEvent>;

const EventVersion = z
  .object({ type: z.string().regex(/^rackscope\.incident\.\w+\.v\d+$/) })
  .transform(({ type }) => Number(/\d+$/.exec(type)));

export const readIncidentEvent = versionedReader("The incident", EventVersion, [IncidentEvent]);

export function incidentEvent(data: IncidentEvent["data"], time: string): IncidentEvent {
  const change = data.open ? "opened" : "closed";
  return {
    specversion: "1.0",
    type: `rackscope.incident.${change}.v1`,
    source: "/rackscope",
    id: `${data.incidentId}:${change}`,
    subject: data.rack,
    time,
    datacontenttype: "application/json",
    data,
  };
}

export const IncidentFilter = z.object({
  rack: Name.optional(),
  workload: Text.min(1).optional(),
  /** By default, a day before the end. */
  sinceUs: TimeUs.optional(),
  untilUs: TimeUs.optional(),
  limit: z.int().min(1).max(INCIDENT_LIMITS.listed).default(1000),
});
export type IncidentFilter = z.input<typeof IncidentFilter>;

export const INCIDENT_QUERIES = {
  /** The open ones first, and then those that lost the most. */
  incidents: { request: IncidentFilter, answer: z.array(Incident) },
  /** The events after the place `after`, and the place to ask from next. With no `after`, only the present place. */
  incidentEvents: {
    request: z.object({ after: z.int().nonnegative().optional(), rack: Name.optional() }),
    answer: z.object({ events: z.array(IncidentEvent), next: z.int() }),
  },
};
