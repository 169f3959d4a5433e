// Usage: node consume-reports.mjs NAME
import { readFileSync } from "node:fs";
import { connect, credsAuthenticator } from "nats";

const name = process.argv[2];
const { NATS_URL, NATS_CREDS, NATS_CA } = process.env;
const nats = await connect({
  servers: NATS_URL,
  maxReconnectAttempts: -1,
  inboxPrefix: `_INBOX.consumer.${name}`,
  ...(NATS_CREDS && { authenticator: credsAuthenticator(readFileSync(NATS_CREDS)), tls: { caFile: NATS_CA } }),
});
// The coordinator makes the durable consumer. Once that exists, no coordinator is needed.
await nats.request(`rackscope.consumers.${name}`, "", { timeout: 5000 }).catch(() => {});
const consumer = await nats.jetstream().consumers.get("RACKSCOPE_REPORTS", name);
for await (const message of await consumer.consume({ max_messages: 10 })) {
  const { id, data } = message.json();
  console.log(id, data.rack, data.advice.spread.map(({ workload }) => workload).join());
  message.ack(); // Last, so that a crash repeats a report rather than loses it.
}
