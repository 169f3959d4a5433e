// What can be asked about traffic between sites, and the event of a saturated link. Times in answers are RFC 3339.
import { z } from "zod";
import { Name, Text, TimeUs } from "../../base/names.ts";

export const WAN_KEYS = ["user", "program", "task", "host", "peer", "mount"] as const;
export const WanKey = z.enum(WAN_KEYS);
export type WanKey = z.infer<typeof WanKey>;

/** The peer of bytes whose agent gave none. */
export const UNKNOWN_PEER = "unknown";

/** The mount of a socket's own bytes. */
export const NO_MOUNT = "none";

export const MAX_WAN_ROWS = 100_000;

export const WanQuery = z.object({
  by: z.array(WanKey).max(WAN_KEYS.length).default(["user", "program"]),
  /** The last 15 minutes by default. The range is widened to whole periods. */
  sinceUs: TimeUs.optional(),
  untilUs: TimeUs.optional(),
  /** Reconciles with this link's router, from the hosts at one end. */
  link: Name.optional(),
  /** Only what this site's hosts measured. With `link` it chooses the end, which is the router's by default. */
  site: Name.optional(),
  /** These narrow the rows and the series, never the reconciliation. `*` matches any text. */
  user: Text.optional(),
  program: Text.optional(),
  task: Text.optional(),
  host: Text.optional(),
  /** An address, or its host. */
  peer: Text.optional(),
  mount: Text.optional(),
  fromSite: Text.optional(),
  toSite: Text.optional(),
  /** The most transfers to list, in each direction of a link. Each has a row for each end that measured it. */
  limit: z.int().min(1).max(MAX_WAN_ROWS).default(1000),
  /** With `link`: adds usage over time, stacked by this key. */
  series: WanKey.optional(),
});
export type WanQuery = z.infer<typeof WanQuery>;

/** It has the keys that were asked for. A transfer has a row for each end, so never sum over `measuredAt`. */
export const WanRow = z.object({
  user: z.string().optional(),
  program: z.string().optional(),
  task: z.string().optional(),
  host: z.string().optional(),
  /** The far end's address, as the hosts of `measuredAt` see it. */
  peer: z.string().optional(),
  /** With `peer`: its host. Null where no agent announced the address, or several did in turn. */
  peerHost: z.string().nullable().optional(),
  /** The source of an NFS mount, `none` for a socket's own bytes, or `unknown` where the kernel's were not traced. */
  mount: z.string().optional(),
  /** The site whose hosts counted these bytes: `fromSite` or `toSite`. */
  measuredAt: z.string(),
  fromSite: z.string(),
  toSite: z.string(),
  bytes: z.number(),
});
export type WanRow = z.infer<typeof WanRow>;

export const Gap = z.object({
  host: z.string(),
  /** Null for a host that has never reported. */
  site: z.string().nullable(),
  since: z.string(),
  until: z.string(),
  /** `missing`: between two of its periods. `overdue`: after its last. `not-started`: before its first. */
  kind: z.enum(["missing", "overdue", "not-started"]),
});
export type Gap = z.infer<typeof Gap>;

/** One direction of a link: router = attributed + unattributed + framing + unexplained - excess. */
export const Balance = z.object({
  fromSites: z.array(z.string()),
  toSites: z.array(z.string()),
  /** Null where the router gave no reading, and so are the figures that need it. */
  routerBytes: z.number().nullable(),
  attributedBytes: z.number(),
  /** Crossed a monitored host's port, but belongs to no socket there. */
  unattributedBytes: z.number(),
  framingBytes: z.number(),
  unexplainedBytes: z.number().nullable(),
  /** What the hosts counted beyond the router's figure, such as packets that were dropped on the way. */
  excessBytes: z.number().nullable(),
  /** The mean share of the link's speed. */
  utilisation: z.number().nullable(),
  /** The highest mean over the link's `saturatedFor`, in the range or at its edge. */
  peakUtilisation: z.number().nullable(),
});
export type Balance = z.infer<typeof Balance>;

export const Reconciliation = z.object({
  name: z.string(),
  /** The sites whose hosts were counted. */
  measuredAt: z.array(z.string()),
  bitsPerSecond: z.number().nullable(),
  /** Out of the router's site, then into it. */
  directions: z.array(Balance),
  /** Times with no reading of the router. They are left out of every figure, the hosts' too. */
  routerGaps: z.array(z.object({ since: z.string(), until: z.string() })),
  /** Why the last poll gave no reading. */
  pollError: z.string().nullable(),
});
export type Reconciliation = z.infer<typeof Reconciliation>;

/** In bits per second. Point i starts at `since` + i × `stepUs`, and is null where nothing was measured. */
const Rates = z.array(z.number().nullable());

export const WanSeries = z.object({
  stepUs: z.number(),
  /** As in the reconciliation. The largest stack is first, and the small ones are summed as `other`. */
  directions: z.array(z.object({ router: Rates, stacks: z.array(z.object({ name: z.string(), rates: Rates })) })),
});
export type WanSeries = z.infer<typeof WanSeries>;

export const WanUsage = z.object({
  since: z.string(),
  until: z.string(),
  /** Every host has reported up to this time. Null where one has reported nothing since before `since`. */
  completeUntil: z.string().nullable(),
  by: z.array(WanKey),
  /** Largest first. */
  rows: z.array(WanRow),
  /** `limit` left some out. */
  truncated: z.boolean(),
  reportingHosts: z.number(),
  hostsWithGaps: z.number(),
  /** Racks on the roster that `ledger.racks` now leaves out. */
  racksWithoutLedger: z.array(z.string()),
  /** The 1,000 longest. */
  gaps: z.array(Gap),
  /** Who ran on a host while its kernel moved bytes for a mount, longest first. */
  candidates: z.array(z.object({ host: z.string(), task: z.string(), user: z.string(), activeUs: z.number() })),
  /** Services whose records, late in the range, split nothing: no traffic was measured under that host and name. */
  unmatchedTelemetry: z.array(z.object({ host: z.string(), service: z.string() })),
  link: Reconciliation.nullable(),
  series: WanSeries.nullable(),
});
export type WanUsage = z.infer<typeof WanUsage>;

export const LinkStatus = z.object({
  name: z.string(),
  from: z.string(),
  to: z.array(z.string()),
  bitsPerSecond: z.number().nullable(),
  lastReading: z.string().nullable(),
  /** Over the link's `saturatedFor`, out of `from` and into it. */
  outUtilisation: z.number().nullable(),
  inUtilisation: z.number().nullable(),
  /** `unknown`: the router gives no readings, they do not yet cover `saturatedFor`, or the link has no speed. */
  state: z.enum(["ok", "saturated", "unknown"]).optional(),
  saturated: z.boolean(),
  pollError: z.string().nullable(),
  /** What its user should know, though it is read. */
  warning: z.string().nullable().optional(),
});
export type LinkStatus = z.infer<typeof LinkStatus>;

export const WAN_QUERIES = {
  usage: { request: WanQuery, answer: WanUsage },
  links: { request: z.object({}), answer: z.array(LinkStatus) },
};

/** A structured CloudEvent on `SUBJECTS.links(link)`: one when a direction becomes saturated, one when it ends. */
export const LinkEvent = z.object({
  specversion: z.literal("1.0"),
  type: z.enum(["rackscope.link.saturated.v1", "rackscope.link.cleared.v1"]),
  source: z.string(),
  id: z.string(),
  /** The link. */
  subject: Name,
  time: z.string(),
  datacontenttype: z.literal("application/json"),
  data: Balance.extend({
    /** As the router's site sees it. */
    direction: z.enum(["out", "in"]),
    since: z.string(),
    until: z.string(),
    /** By user, program and task, largest first. */
    top: z.array(WanRow),
    /** The same by host too. */
    hosts: z.array(WanRow).optional(),
    /** By peer: the far ends. */
    peers: z.array(WanRow).optional(),
    /** The link has left the configuration, and the event has no figures. */
    removed: z.literal(true).optional(),
  }),
});
export type LinkEvent = z.infer<typeof LinkEvent>;
