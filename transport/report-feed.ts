import { JetStreamApiCodes, jetstream, jetstreamManager } from "@nats-io/jetstream";
import { PermissionViolationError } from "@nats-io/transport-node";
import { messageOf, RackscopeError } from "../base/errors.ts";
import { SUBJECTS } from "../events/subjects.ts";
import type { Connection } from "./connection.ts";
import { hasCode, keepConsuming, type Reader } from "./consume.ts";
import { notPermitted } from "./refusals.ts";
import { consumerRequest } from "./report-consumers.ts";
import type { Stored } from "./store.ts";
import { REPORT_STREAM } from "./streams.ts";

const TIMEOUT_MS = 5000;
const READS_AT_ONCE = 16;

export interface ReportHandler {
  /** Events may come again, and out of order. */
  onEvent(event: Stored): void;
  /** Each rack's last event has been handed over, and new ones will follow. */
  onCurrent(): void;
  /** Events may be missed from now until the next `onCurrent`, before which all starts afresh. */
  onLost(error: RackscopeError): void;
}

/** The one durable consumer that these credentials may use, if they are so limited. */
export function permittedConsumer({ credentials }: Connection): string | undefined {
  const prefix = consumerRequest("");
  const subject = credentials?.claims.nats.pub.allow.find((one) => one.startsWith(prefix) && !/[*>]/.test(one));
  return subject?.slice(prefix.length);
}

/** Hands over the last event of each rack. */
export async function readLastReports(connection: Connection, onEvent: (event: Stored) => void): Promise<void> {
  try {
    const { streams } = await jetstreamManager(connection.nats, { checkAPI: false, timeout: TIMEOUT_MS });
    const { state } = await streams.info(REPORT_STREAM, { subjects_filter: SUBJECTS.allReports });
    const subjects = Object.keys(state.subjects ?? {}).values();
    const read = async (): Promise<void> => {
      for (const subject of subjects) {
        const message = await streams.getMessage(REPORT_STREAM, { last_by_subj: subject });
        if (message) onEvent({ seq: message.seq, subject, data: message.data, note: undefined });
      }
    };
    await Promise.all(Array.from({ length: READS_AT_ONCE }, read));
  } catch (error) {
    if (!hasCode(error, JetStreamApiCodes.StreamNotFound)) throw explain(error, connection);
  }
}

/** Follows the durable consumer `name` until `signal` aborts, through any outage. */
export async function followReports(
  connection: Connection,
  name: string,
  handler: ReportHandler,
  signal: AbortSignal,
): Promise<void> {
  const { consumers } = jetstream(connection.nats, { timeout: TIMEOUT_MS });
  const reader: Reader = {
    async open() {
      // The consumer comes first, so that nothing falls between it and the reading of the last events.
      const consumer = await consumers.get(REPORT_STREAM, name).catch(async (error: unknown) => {
        if (!hasCode(error, JetStreamApiCodes.ConsumerNotFound)) throw error;
        const answer = await connection.nats.request(consumerRequest(name), "new", { timeout: TIMEOUT_MS });
        const refusal = answer.json<{ error?: string }>().error;
        if (refusal) throw new Error(refusal);
        return consumers.get(REPORT_STREAM, name);
      });
      await readLastReports(connection, handler.onEvent);
      return consumer;
    },
    handle(message) {
      handler.onEvent({ seq: message.seq, subject: message.subject, data: message.data, note: undefined });
      message.ack();
    },
    onOpen: () => handler.onCurrent(),
    onLost: (error) => handler.onLost(explain(error, connection)),
  };
  await keepConsuming(reader, signal);
}

function explain(error: unknown, { credentials }: Connection): RackscopeError {
  const denied = [error, Object(error).cause].find((one) => one instanceof PermissionViolationError);
  if (denied) return notPermitted(denied, credentials);
  return new RackscopeError(
    "no-reports",
    `Cannot read the report stream (${messageOf(error)}).`,
    "Check that NATS has JetStream, and that a coordinator runs.",
  );
}
