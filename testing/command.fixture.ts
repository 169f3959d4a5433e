import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { RACKSCOPE } from "../simulations/lab/system.ts";

/** Starts the built command in a process group of its own, as a shell would. */
export function startRackscope(args) {
  const child = spawn(RACKSCOPE[0], [RACKSCOPE[1], ...args], { detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const text = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (chunk) => {
      text[stream] += chunk;
    });
  }
  return {
    child,
    text,
    done: once(child, "close").then(([status]) => ({ status, ...text, pages: takePages(text.stderr) })),
  };
}

/** Reads the pages that a demo wrote, and removes their folder. */
function takePages(stderr) {
  const files = [...stderr.matchAll(/file:\S+\/rackscope-demo-\w+\/\S+\.html/g)].map(([url]) => fileURLToPath(url));
  const pages = files.map((file) => readFileSync(file, "utf8"));
  for (const file of files) rmSync(dirname(file), { recursive: true, force: true });
  return pages;
}

export const rackscope = (args) => startRackscope(args).done;
