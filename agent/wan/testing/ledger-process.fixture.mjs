// The ledger in a process of its own, so that a test can choose its namespace and rights, and kill it.
// What it publishes goes to the test.

import { Guests } from "../../../dist/agent/tasks/guests.js";
import { TaskNamer } from "../../../dist/agent/tasks/namer.js";
import { openLedger } from "../../../dist/agent/wan/ledger.js";
import { systemClock } from "../../../dist/base/clock.js";
import { openSampler } from "../../../dist/bpf/index.js";

const [cgroupRoot, folder, ...interfaces] = process.argv.slice(2);
const tunnels = ["wg0"];
const kernel = openSampler({ interfaces, cgroupRoot });
const log = (fields, message) => process.send({ logged: { ...fields, message } });
const logger = { debug() {}, info: log, warn: log, error: log };
const guests = new Guests(kernel, cgroupRoot, logger);
const ledger = openLedger({
  host: "host",
  rack: "rack",
  bus: { publish: (_, data) => process.send({ period: JSON.parse(Buffer.from(data).toString()) }) },
  clock: systemClock,
  random: Math.random,
  log: logger,
  folder,
  cgroupRoot,
  namer: new TaskNamer(cgroupRoot),
  kernel,
  refreshPorts() {
    kernel.setDevices({ interfaces, tunnels });
    void guests.refresh();
    return interfaces;
  },
});

process.on("message", async ([name, ...args]) => {
  await ledger[name](...args);
  if (name === "stop") process.send({}, () => process.exit());
});
process.on("disconnect", () => process.exit());
