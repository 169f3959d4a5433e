import { spawnSync } from "node:child_process";
import type { Namespace } from "./namespace.ts";
import { asker, type LabProcess } from "./process.ts";
import type { Burst, Order, Receive, Send, Totals } from "./programs/traffic.ts";
import type { Machine } from "./rack.ts";
import { nodeProgram, program } from "./system.ts";
import { systemdService, type Task } from "./tasks.ts";

/** A task's process on one machine. */
export interface Worker {
  process: LabProcess;
  /** Listens in both families, discards what comes, and gives the port. */
  receive(options?: Receive): Promise<number>;
  /** Resolves once its flows are open. The rounds then go on by themselves. */
  send(options: Send): Promise<void>;
  burst(options: Burst): Promise<Totals>;
  /** Ends all its rounds, and leaves its flows open. */
  pause(): Promise<Totals>;
  totals(): Promise<Totals>;
}

export function startWorker(namespace: Namespace, task: Task = systemdService("sender")): Worker {
  const command = [...nodeProgram("lab/programs/traffic"), `${task.uid ?? ""}`];
  const worker = namespace.spawn(command, { cgroup: task.cgroup, env: task.env, ipc: true });
  const ask: <T>(order: Order) => Promise<T> = asker(worker);
  return {
    process: worker,
    receive: (options) => ask({ type: "receive", ...options }),
    async send(options) {
      await ask({ type: "send", ...options });
      // All the lab's senders and receivers share a few CPUs, and one that is preempted mid-round splits its burst.
      // Where real-time priority is refused, bursts are only less sharp.
      spawnSync(program("chrt"), ["--fifo", "--pid", "1", `${worker.child.pid}`]);
    },
    burst: (options) => ask({ type: "burst", ...options }),
    pause: () => ask({ type: "pause" }),
    totals: () => ask({ type: "totals" }),
  };
}

export interface WorkloadOptions extends Omit<Send, "to"> {
  /** Runs on each of `hosts`, and receives. */
  task: Task;
  hosts: Machine[];
  from: Namespace;
  /** The task that sends. */
  sentBy?: Task;
}

export interface Workload {
  sender: Worker;
  receivers: Worker[];
  /** Opens the flows, and starts the rounds. `timing` replaces that part of the pattern. */
  start(timing?: Partial<Send>): Promise<void>;
  /** One round of that many bytes to each host, at once, on the flows that `start` opened. */
  burst(bytes: number): Promise<void>;
  stop(): Promise<void>;
}

/** A task on several hosts, and a sender that feeds it, all running but still silent. */
export async function placeWorkload({ task, hosts, from, sentBy, ...pattern }: WorkloadOptions): Promise<Workload> {
  const sender = startWorker(from, sentBy);
  const placed = hosts.map((host) => ({ address: host.address, worker: startWorker(host, task) }));
  const to = await Promise.all(
    placed.map(async ({ address, worker }) => ({
      address,
      port: await worker.receive({ protocol: pattern.protocol }),
    })),
  );
  await sender.totals();
  const receivers = placed.map(({ worker }) => worker);
  return {
    sender,
    receivers,
    start: (timing) => sender.send({ ...pattern, ...timing, to }),
    async burst(bytes) {
      await Promise.all(to.map((end) => sender.burst({ to: end, bytes })));
    },
    async stop() {
      await Promise.all([sender, ...receivers].map((worker) => worker.process.stop("SIGKILL")));
    },
  };
}

/** Resolves once the traffic flows. */
export async function startWorkload(options: WorkloadOptions): Promise<Workload> {
  const workload = await placeWorkload(options);
  await workload.start();
  return workload;
}
