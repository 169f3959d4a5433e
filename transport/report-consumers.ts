// Whoever may create a JetStream consumer may have it deliver to any subject, the log's too. So coordinators create
// the report stream's durable consumers, on request.
import { AckPolicy, DeliverPolicy, jetstreamManager } from "@nats-io/jetstream";
import type { Cancel } from "../base/clock.ts";
import { messageOf, UsageError } from "../base/errors.ts";
import { encodeJson } from "../base/json.ts";
import type { Logger } from "../base/logger.ts";
import type { Connection } from "./connection.ts";
import { REPORT_STREAM } from "./streams.ts";

const MAX_CONSUMERS = 1000;
const ABANDONED_NS = 30 * 86_400e9;
/** How long a report that a dead consumer had taken waits before it is delivered again. */
const ACK_WAIT_NS = 10e9;

/** The request is empty, or `new` to skip the reports that are already there. The answer is `{}` or `{error}`. */
export function consumerRequest(name: string): string {
  return `rackscope.consumers.${name}`;
}

export function checkConsumerName(name: string): string {
  if (/^[\w-]{1,128}$/.test(name)) return name;
  throw new UsageError(`"${name}" cannot name a consumer.`, "Use 1 to 128 letters, digits, - or _.");
}

/** A consumer that exists is left as it is, so standbys may answer too. */
export function serveReportConsumers({ bus, nats }: Connection, log: Logger): Cancel {
  async function ensure(name: string, onlyNew: boolean): Promise<void> {
    const { consumers, streams } = await jetstreamManager(nats, { checkAPI: false });
    const exists = (): Promise<boolean> => consumers.info(REPORT_STREAM, name).then(Boolean, () => false);
    if (await exists()) return;
    const { state } = await streams.info(REPORT_STREAM);
    if (state.consumer_count >= MAX_CONSUMERS) throw new Error(`There are already ${MAX_CONSUMERS} consumers`);
    try {
      await consumers.add(REPORT_STREAM, {
        durable_name: name,
        ack_policy: AckPolicy.Explicit,
        ack_wait: ACK_WAIT_NS,
        deliver_policy: onlyNew ? DeliverPolicy.New : DeliverPolicy.All,
        inactive_threshold: ABANDONED_NS,
      });
      log.info({ consumer: name }, "made a report consumer");
    } catch (error) {
      if (!(await exists())) throw error;
    }
  }

  return bus.subscribe(consumerRequest("*"), async ({ subject, data, respond }) => {
    try {
      await ensure(
        checkConsumerName(subject.slice(consumerRequest("").length)),
        Buffer.from(data).toString() === "new",
      );
      respond(encodeJson({}));
    } catch (error) {
      respond(encodeJson({ error: messageOf(error) }));
    }
  });
}
