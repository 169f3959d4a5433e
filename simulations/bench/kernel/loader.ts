// Runs in a lab namespace, and drives TCP to a peer, with and without a recording in turn. `serve` makes it that peer.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { openSampler } from "../../../bpf/index.ts";

const LOADS = ["bulk", "requests"] as const;

/** Rates, in bytes or in answers a millisecond. */
export interface LoadRound {
  load: (typeof LOADS)[number];
  bare: number;
  recorded: number;
}

const ROUNDS = 60;
const ROUND_MS = 150;
/** A recording starts a little ahead. */
const LEAD_MS = 25;
const PORTS = { bulk: 7001, requests: 7002 };
const CHUNK = Buffer.alloc(1 << 20);
const MESSAGE = Buffer.alloc(200);

function serve(): void {
  const sink = createServer((socket) => socket.resume()).listen(PORTS.bulk);
  const echo = createServer({ noDelay: true }, (socket) => socket.pipe(socket)).listen(PORTS.requests);
  void Promise.all([sink, echo].map((server) => once(server, "listening"))).then(() => console.log("listening"));
}

async function rateOf(load: LoadRound["load"], socket: Socket): Promise<number> {
  await delay(LEAD_MS);
  const startMs = performance.now();
  let done = 0;
  while (performance.now() - startMs < ROUND_MS) {
    if (load === "bulk") await new Promise((resolve) => socket.write(CHUNK, resolve));
    else await Promise.all([once(socket, "data"), socket.write(MESSAGE)]);
    done += load === "bulk" ? CHUNK.length : 1;
  }
  return done / (performance.now() - startMs);
}

async function drive(host: string, cgroupRoot: string): Promise<void> {
  const sampler = openSampler({ interfaces: ["eth0"], cgroupRoot });
  for (const load of LOADS) {
    const socket = connect({ host, port: PORTS[load], noDelay: true });
    await once(socket, "connect");
    const recordedRate = async (): Promise<number> => {
      sampler.record(process.hrtime.bigint());
      const rate = await rateOf(load, socket);
      const [reading] = [0, 1].flatMap(() => sampler.drainRecording(0n));
      if (!reading?.exchanges.some(({ owner }) => owner)) throw new Error("The load was not recorded");
      sampler.stopRecording();
      return rate;
    };
    for (let round = 0; round < ROUNDS; round++) {
      // Each goes first in turn, so that a drift in the machine's speed favours neither.
      const before = round % 2 === 0 ? await recordedRate() : undefined;
      const bare = await rateOf(load, socket);
      console.log(JSON.stringify({ load, bare, recorded: before ?? (await recordedRate()) } satisfies LoadRound));
    }
    socket.end();
  }
  sampler.close();
}

const [peer = "", cgroupRoot = ""] = process.argv.slice(2);
if (peer === "serve") serve();
else await drive(peer, cgroupRoot);
