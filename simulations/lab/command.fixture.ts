import { spawn } from "node:child_process";
import { once } from "node:events";
import { RACKSCOPE } from "./system.ts";

/** Starts the built command in a process group of its own, as a shell would. */
export function startRackscope(args) {
  const child = spawn(RACKSCOPE[0], [RACKSCOPE[1], ...args], { detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const text = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (chunk) => {
      text[stream] += chunk;
    });
  }
  return { child, text, done: once(child, "close").then(([status]) => ({ status, ...text })) };
}

export const rackscope = (args) => startRackscope(args).done;
