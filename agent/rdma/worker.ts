// The thread that reads the counters. A reading may wait for firmware, and the agent's own thread is often busy for
// longer than a step. It loads its own copy of each module that it imports, so it imports no schema.
import { type MessagePort, workerData } from "node:worker_threads";
import { RDMA_LIMITS } from "../../events/samples/rdma-counters.ts";
import { findRdmaPorts, type RdmaDevice } from "./devices.ts";
import { type Growth, type Pace, Poller } from "./poller.ts";
import { sourcesOf } from "./sources.ts";

export interface Order {
  /** Null to rest. */
  pace?: Pace | null;
  /** Asks for a reading of every counter at or after this time, and then for news that has it as `closedUs`. */
  closeUs?: number;
}

export interface News {
  devices?: RdmaDevice[];
  growths?: Growth[];
  closedUs?: number;
}

const SEND_US = 100_000;
const REVIEW_US = 15_000_000;
/** A window's end waits no longer than this for a cache to expire. */
const CLOSE_US = 50_000;

const { root, port } = workerData as { root: string; port: MessagePort };
const nowUs = (): number => Number(process.hrtime.bigint() / 1000n);
const tell = (news: News): void => port.postMessage(news);

let poller = new Poller(nowUs);
let pace: Pace | null = null;
let closing: { atUs: number; giveUpUs: number } | undefined;
let [sendUs, reviewUs] = [0, 0];
let timer: NodeJS.Timeout | undefined;

function review(): void {
  const devices = findRdmaPorts(root);
  poller.setSources(new Map(devices.slice(0, RDMA_LIMITS.readPorts).map((one) => [one.name, sourcesOf(one)])));
  tell({ devices });
  reviewUs = nowUs() + REVIEW_US;
}

function turn(): void {
  clearTimeout(timer);
  if (!pace) return;
  if (nowUs() >= reviewUs) review();
  const nextUs = Math.min(poller.poll(pace, closing?.atUs), reviewUs, closing?.giveUpUs ?? reviewUs);
  const closedUs = closing && (poller.reached(closing.atUs) || nowUs() >= closing.giveUpUs) ? closing.atUs : undefined;
  if (closedUs !== undefined) closing = undefined;
  if (closedUs !== undefined || nowUs() >= sendUs) {
    tell({ growths: poller.take(), closedUs });
    sendUs = nowUs() + SEND_US;
  }
  timer = setTimeout(turn, Math.ceil((nextUs - nowUs()) / 1000));
}

port.on("message", (order: Order) => {
  if (order.pace !== undefined) {
    // What a counter grew by during a rest belongs to no window.
    if (!pace) [poller, reviewUs] = [new Poller(nowUs), 0];
    pace = order.pace;
  }
  if (order.closeUs !== undefined)
    closing = { atUs: Math.max(order.closeUs, closing?.atUs ?? 0), giveUpUs: nowUs() + CLOSE_US };
  turn();
});
review();
