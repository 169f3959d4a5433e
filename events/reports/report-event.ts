import { z } from "zod";
import { LIMITS } from "../../base/limits.ts";
import { Name } from "../../base/names.ts";
import { versionedReader } from "../versions.ts";
import { Advice } from "./advice.ts";
import { ReportSummary } from "./report.ts";

export const REPORT_CONTENT_TYPE = "application/cloudevents+json";

export const PublishedAdvice = Advice.extend({
  /** What the scheduler calls each of `hosts`, in the same order. */
  nodes: z.array(Name),
});
export type PublishedAdvice = z.infer<typeof PublishedAdvice>;

/** A structured CloudEvent, published at least once. The same `id` always has the same content. */
export const ReportEvent = z.object({
  specversion: z.literal("1.0"),
  type: z.literal("rackscope.report.v1"),
  source: z.string(),
  /** `captureId:revision` */
  id: z.string(),
  /** The rack. */
  subject: Name,
  /** When the revision was logged. */
  time: z.string(),
  datacontenttype: z.literal("application/json"),
  data: ReportSummary.extend({ advice: PublishedAdvice }),
});
export type ReportEvent = z.infer<typeof ReportEvent>;

const EventVersion = z
  .object({ type: z.string().regex(/^rackscope\.report\.v\d+$/) })
  .transform(({ type }) => Number(type.replace(/\D/g, "")));

export const readReportEvent = versionedReader("The report", EventVersion, [ReportEvent]);

/** Room for the envelope, the advice and the message's headers. */
const MAX_SUMMARY_BYTES = LIMITS.messageBytes - 300_000;

export function reportEvent(data: ReportEvent["data"], time: string): ReportEvent {
  return {
    specversion: "1.0",
    type: "rackscope.report.v1",
    source: "/rackscope",
    id: `${data.captureId}:${data.revision}`,
    subject: data.rack,
    time,
    datacontenttype: "application/json",
    data,
  };
}

/** Halves the longest list, keeping its head, until the summary fits a message. `show` still has all of it. */
export function fitSummary(summary: ReportSummary): ReportSummary {
  const size = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));
  let fitted = summary;
  while (size(fitted) > MAX_SUMMARY_BYTES) {
    const lists = (["tasks", "findings", "ports", "rdma"] as const).map((key) => ({
      key,
      bytes: size(fitted[key] ?? []),
    }));
    const { key } = lists.reduce((a, b) => (b.bytes > a.bytes ? b : a));
    const shortened = [...new Set(fitted.shortened).add(key)];
    const list = fitted[key] ?? [];
    fitted = { ...fitted, shortened, [key]: list.slice(0, list.length >> 1) };
  }
  return fitted;
}
