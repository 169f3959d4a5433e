import { systemClock } from "../base/clock.ts";
import { messageOf, RackscopeError } from "../base/errors.ts";
import { decodeJson, encodeJson } from "../base/json.ts";
import { SUBJECTS } from "../events/subjects.ts";
import {
  MAX_TELEMETRY_BYTES,
  type Telemetry,
  TelemetryAnswer,
  type TelemetryReceipt,
} from "../events/wan/telemetry.ts";
import { WAN_QUERIES } from "../events/wan/usage.ts";
import { type Ask, asker } from "../transport/ask.ts";
import type { Bus } from "../transport/bus.ts";

const TIMEOUT_MS = 10_000;

export function wanAsker(bus: Bus): Ask<typeof WAN_QUERIES> {
  return asker(bus, systemClock, SUBJECTS.wanQuery, WAN_QUERIES);
}

export function checkTelemetrySize({ length }: Uint8Array): void {
  if (length <= MAX_TELEMETRY_BYTES) return;
  throw new RackscopeError("malformed", "The telemetry is over 256 KiB.", "Send fewer records at a time.");
}

/**
 * Resolves once the records are stored. Bytes are passed on as they are, for the coordinator to check. After the
 * errors `no-coordinator`, `not-ready` and `busy`, send the same records again.
 */
export async function sendTelemetry(bus: Bus, telemetry: Telemetry | Uint8Array): Promise<TelemetryReceipt> {
  const data = telemetry instanceof Uint8Array ? telemetry : encodeJson(telemetry);
  checkTelemetrySize(data);
  let reply: Uint8Array = new Uint8Array();
  const keep = (received: Uint8Array): boolean => {
    reply = received;
    return true;
  };
  await bus.request(SUBJECTS.telemetry, data, TIMEOUT_MS, keep).catch((error: unknown) => {
    throw new RackscopeError("no-coordinator", `No coordinator took the records (${messageOf(error)}).`, "Try again.");
  });
  const answer = decodeJson(TelemetryAnswer, reply);
  if ("error" in answer) throw new RackscopeError(answer.error.code, answer.error.message, answer.error.remedy);
  return answer;
}
