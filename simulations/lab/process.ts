import { type ChildProcess, type SendHandle, type Serializable, spawn } from "node:child_process";
import { once } from "node:events";
import { labError } from "./system.ts";
import { waitFor } from "./wait.ts";

const KEPT_OUTPUT_CHARACTERS = 16 * 1024 * 1024;
const QUOTED_LINES = 5;

export interface LabProcess {
  child: ChildProcess;
  /** What it has printed so far: the last 16 million characters of each. */
  stdout(): string;
  stderr(): string;
  /** Its exit status, or null after a signal. */
  exited: Promise<number | null>;
  /** Throws, with its last words, if it has ended. */
  checkRunning(): void;
  /** Waits until its standard output or error matches. */
  printed(pattern: RegExp): Promise<RegExpExecArray>;
  /** Waits for it to succeed, and gives its standard output. */
  output(): Promise<string>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

export interface ProcessOptions {
  /** Added to this process's own, less any that would configure rackscope. */
  env?: Record<string, string>;
  /** Opens Node's message channel. */
  ipc?: boolean;
}

/** Use `Namespace.spawn`, which also ties the process to the lab. */
export function startProcess(label: string, [file = "", ...args]: string[], options: ProcessOptions): LabProcess {
  const inherited = Object.entries(process.env).filter(([key]) => !/^(RACKSCOPE_|NATS_URL$|SLURM_)/.test(key));
  const child = spawn(file, args, {
    env: { ...Object.fromEntries(inherited), ...options.env },
    stdio: ["ignore", "pipe", "pipe", ...(options.ipc ? ["ipc" as const] : [])],
    // Out of reach of Ctrl-C, so that the lab ends it rather than finding it dead.
    detached: true,
  });
  const text = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream]?.setEncoding("utf8").on("data", (chunk: string) => {
      text[stream] += chunk;
      if (text[stream].length > 2 * KEPT_OUTPUT_CHARACTERS) text[stream] = text[stream].slice(-KEPT_OUTPUT_CHARACTERS);
    });
  }
  let ended = false;
  child.on("error", (error) => {
    text.stderr += error.message;
  });
  const exited = new Promise<number | null>((resolve) => {
    child.on("close", (status) => {
      ended = true;
      resolve(status);
    });
  });
  const failure = (): Error => {
    const lastWords = text.stderr.trim().split("\n").slice(-QUOTED_LINES).join("\n");
    return labError(`${label} ended with ${child.signalCode ?? `status ${child.exitCode}`}.\n${lastWords}`.trim());
  };
  const checkRunning = (): undefined => {
    if (ended) throw failure();
  };
  return {
    child,
    stdout: () => text.stdout,
    stderr: () => text.stderr,
    exited,
    checkRunning,
    printed: (pattern) =>
      waitFor(`${label} to print ${pattern}`, () => pattern.exec(text.stdout + text.stderr) ?? checkRunning()),
    async output() {
      if ((await exited) !== 0) throw failure();
      return text.stdout;
    },
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await exited;
    },
  };
}

/** Sends a message to a process that was started with `ipc`, and gives its answer. Calls take turns. */
export function asker(target: LabProcess): <T>(message: Serializable, handle?: SendHandle) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return <T>(message: Serializable, handle?: SendHandle): Promise<T> => {
    const answer = last.then(async () => {
      // A send fails only when the process has ended, and its last words say more.
      target.child.send(message, handle, () => {});
      const ended = target.exited.then(() => [target.checkRunning()]);
      const [received] = await Promise.race([once(target.child, "message"), ended]);
      return received;
    });
    last = answer;
    return answer;
  };
}
