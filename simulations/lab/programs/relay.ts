// Accepts on a socket from the machine's namespace, and connects in the namespace where it runs.
import { connect, type Server } from "node:net";
import { pipeline } from "node:stream";

const [host, port] = process.argv.slice(2);

process.on("message", (_message, listener) => {
  (listener as Server).on("connection", (outside) => {
    const inside = connect({ host, port: Number(port), noDelay: true });
    pipeline(outside.setNoDelay(), inside, outside, () => {});
  });
  process.send?.("ready");
});
