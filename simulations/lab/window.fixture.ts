import { expect } from "vitest";
import { LEAD_MS } from "./control-plane.ts";
import { expectComplete } from "./figures.fixture.ts";
import { waitFor } from "./wait.ts";

const WINDOW = { intervalUs: 2000, buckets: 2000 };

/** Captures a rack with all of `act` inside the window, so that totals can be compared with counters. */
export async function captureDuring(plane, rack, act) {
  const startMs = 2 * Math.ceil(Date.now() / 2) + LEAD_MS;
  const { captureId } = await plane.client.requestCapture({ rack: rack.name, startUs: startMs * 1000, ...WINDOW });
  await waitFor("the window to open", () => Date.now() > startMs + 20);
  const result = await act();
  expect(Date.now() - startMs, "the traffic outlasted the window").toBeLessThan(
    (WINDOW.intervalUs * WINDOW.buckets) / 1000,
  );
  const report = await plane.client.waitForReport(captureId, { series: true });
  expectComplete(report);
  return { report, result };
}

/** Lets senders run for half a second, and waits until `receivers` have all that they sent by TCP. */
export async function transfer(senders, receivers, orders) {
  const total = async (workers, key) =>
    (await Promise.all(workers.map((worker) => worker.totals()))).reduce((sum, each) => sum + each[key], 0);
  await Promise.all(senders.map((sender, index) => sender.send(orders[index])));
  const untilMs = Date.now() + 500;
  await waitFor("the senders' time", () => Date.now() > untilMs);
  await Promise.all(senders.map((sender) => sender.pause()));
  // Nothing repairs a datagram that a full socket drops.
  if (orders.some(({ protocol }) => protocol === "udp")) return;
  const sentBytes = await total(senders, "sentBytes");
  await waitFor("the last bytes", async () => (await total(receivers, "receivedBytes")) >= sentBytes);
}
