import type { Picture } from "../../events/reports/picture.ts";
import { type ReportEvent, readReportEvent } from "../../events/reports/report-event.ts";
import type { ANSWER_QUERIES } from "../../events/requests/answers.ts";
import type { Handlers } from "../../transport/rpc.ts";
import type { ReportIndex } from "../read-model/report-index.ts";
import type { Dependencies } from "../services.ts";
import { answerCompare } from "./compare.ts";
import type { Sources } from "./sources.ts";
import { answerWorkload } from "./workload.ts";

/** `part` is the page's query, whose answer may be JSON already. */
export function answerHandlers(
  { store, clock }: Pick<Dependencies, "store" | "clock">,
  index: ReportIndex,
  part: (request: { captureId: string; part: "picture" }) => Promise<unknown>,
): Handlers<typeof ANSWER_QUERIES> {
  const sources: Sources = {
    index,
    async report(seq): Promise<ReportEvent["data"] | undefined> {
      const stored = await store.reports.get(seq);
      return stored ? readReportEvent(stored.data).data : undefined;
    },
    async picture(captureId): Promise<Picture> {
      const answer = await part({ captureId, part: "picture" });
      return answer instanceof Uint8Array ? JSON.parse(new TextDecoder().decode(answer)) : (answer as Picture);
    },
  };
  return {
    workload: (request) => answerWorkload(sources, request, clock.nowUs()),
    compare: (request) => answerCompare(sources, request),
  };
}
