/** A name as one subject token: all but letters, digits, `-` and `_` become the %XX of their UTF-8 bytes. */
export function token(name: string): string {
  if (/^[\w-]*$/.test(name)) return name;
  return encodeURIComponent(name).replace(/[.!~*'()]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** An agent publishes only under `agent`, `samples` and `ledger`, and subscribes only under `host`, each with its name. */
export const SUBJECTS = {
  fromAgent: (host: string): string => `rackscope.agent.${token(host)}`,
  samples: (host: string): string => `rackscope.samples.${token(host)}`,
  ledger: (host: string): string => `rackscope.ledger.${token(host)}`,
  toAgent: (host: string): string => `rackscope.host.${token(host)}.command`,
  /** Requests that an agent answers itself. */
  agentApi: (host: string): string => `rackscope.host.${token(host)}.api`,
  agentInbox: (host: string): string => `rackscope.host.${token(host)}.inbox`,
  reports: (rack: string): string => `rackscope.reports.${token(rack)}`,
  links: (link: string): string => `rackscope.links.${token(link)}`,
  incidents: (rack: string): string => `rackscope.incidents.${token(rack)}`,
  summaries: (slots: string, part: string): string => `rackscope.summaries.${slots}.${part}`,
  allIncidents: "rackscope.incidents.*",
  allAgents: "rackscope.agent.*",
  allSamples: "rackscope.samples.*",
  allLedgers: "rackscope.ledger.*",
  allLinks: "rackscope.links.*",
  allReports: "rackscope.reports.*",
  /** The leader answers these. A reader needs only `rackscope.query.*`, which changes nothing. */
  control: "rackscope.control",
  stateQuery: "rackscope.query.state",
  reportQuery: "rackscope.query.reports",
  wanQuery: "rackscope.query.wan",
  incidentQuery: "rackscope.query.incidents",
  telemetry: "rackscope.telemetry",
  wanRecords: "rackscope.wan.records",
  wanRollups: "rackscope.wan.rollups",
  webhook: "rackscope.webhook",
  snapshots: "rackscope.snapshots",
  leader: "rackscope.leader",
  log: "rackscope.log",
} as const;
