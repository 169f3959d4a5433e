// A thread that keeps the egress program busy on the flows that are being timed, until it is ended.
import { parentPort, workerData } from "node:worker_threads";
import { loadYardstick, reversed, tcpFrame, timeDrivenNs, timeRunsNs } from "./yardstick.ts";

const { program, flows }: { program: number; flows: number } = workerData;
const yardstick = loadYardstick();
const frame = reversed(tcpFrame(4, 0));
timeDrivenNs(yardstick, program, frame, flows, true);
parentPort?.postMessage("running");
for (;;) timeRunsNs(yardstick.program("drive_tcp"), frame, 20_000);
