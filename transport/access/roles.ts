import { SUBJECTS, token } from "../../events/subjects.ts";
import { consumerRequest } from "../report-consumers.ts";
import { REPORT_STREAM } from "../streams.ts";

export const ROLES = {
  agent: "one host's agent, which speaks for that host alone",
  coordinator: "everything, the streams included",
  operator: "starts captures and sweeps, pauses the fleet, and reads",
  reader: "queries and reports",
  consumer: "reads the report stream through a durable consumer of its own name",
  service: "sends telemetry, as a mirror or a cache does",
  joiner: "asks the enroller for an agent's credentials, in Kubernetes",
  enroller: "answers those requests",
} as const;
export type Role = keyof typeof ROLES;

/** In place of a host's name: credentials that any agent can use. */
export const ANY_HOST = "*";

export interface Grant {
  publish: string[];
  subscribe: string[];
}

/** Both ends are in the same account, so it crosses nothing. */
export const ENROL = "rackscope.enrol";

const QUERIES = "rackscope.query.*";
const EVENTS = [SUBJECTS.allReports, SUBJECTS.allLinks, SUBJECTS.allIncidents];
const AGENT_APIS = "rackscope.host.*.api";
/** Reads that leave nothing behind on the server: which racks have reports, and the last of each. */
const STREAM_READS = [
  "$JS.API.INFO",
  `$JS.API.STREAM.INFO.${REPORT_STREAM}`,
  `$JS.API.STREAM.MSG.GET.${REPORT_STREAM}`,
];

const agentWrites = (host: string): string[] =>
  ["agent", "samples", "ledger"].map((kind) => `rackscope.${kind}.${host}`);
const consumerCalls = (name: string): string[] => [
  consumerRequest(name),
  `$JS.API.CONSUMER.INFO.${REPORT_STREAM}.${name}`,
  `$JS.ACK.${REPORT_STREAM}.${name}.>`,
  // Newer servers put a domain and an account first. This is longer than any subject of the older form.
  `$JS.ACK.*.*.${REPORT_STREAM}.${name}.*.*.*.*.>`,
];
const consumerPull = (name: string): string => `$JS.API.CONSUMER.MSG.NEXT.${REPORT_STREAM}.${name}`;

/** All that passes between the coordinators' account and everyone else's. */
export const CROSSINGS = {
  toCoordinator: [...agentWrites("*"), SUBJECTS.telemetry, ...consumerCalls("*"), ...STREAM_READS],
  /** Requests whose answer may be several messages. */
  callsToCoordinator: [SUBJECTS.control, QUERIES, consumerPull("*")],
  callsFromCoordinator: [AGENT_APIS],
  fromCoordinator: ["rackscope.host.*.command", ...EVENTS],
};

export function grantOf(role: Role, name: string): Grant {
  const own = role === "agent" && name === ANY_HOST ? "*" : token(name);
  const inbox = `_INBOX.${role}.${own}.>`;
  const reads = [QUERIES, AGENT_APIS, ...STREAM_READS];
  switch (role) {
    case "coordinator":
      return { publish: [">"], subscribe: [">"] };
    case "agent":
      // Not NATS's allow_responses, under which a reader could lend an agent any subject by naming it as the reply.
      // `_R_` is how a coordinator's inbox appears in this account.
      return {
        publish: [...agentWrites(own), "_INBOX.operator.>", "_INBOX.reader.>", "_R_.>"],
        subscribe: [`rackscope.host.${own}.>`],
      };
    case "operator":
      return { publish: [SUBJECTS.control, ...reads], subscribe: [inbox, ...EVENTS] };
    case "reader":
      return { publish: reads, subscribe: [inbox, ...EVENTS] };
    case "consumer":
      return { publish: [...consumerCalls(own), consumerPull(own), ...STREAM_READS], subscribe: [inbox] };
    case "service":
      return { publish: [SUBJECTS.telemetry], subscribe: [inbox] };
    case "joiner":
      return { publish: [ENROL], subscribe: [inbox] };
    case "enroller":
      return { publish: ["_INBOX.joiner.>"], subscribe: [ENROL] };
  }
}
