import type { Picture } from "../../events/reports/picture.ts";
import type { ReportEvent } from "../../events/reports/report-event.ts";
import type { ReportIndex } from "../read-model/report-index.ts";

/** The index finds captures and adds them up. What it does not hold is read from a few of their reports. */
export interface Sources {
  index: ReportIndex;
  /** Undefined where it has just expired. */
  report(seq: number): Promise<ReportEvent["data"] | undefined>;
  picture(captureId: string): Promise<Picture>;
}
