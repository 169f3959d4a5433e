// NFS by user and job. The ports' hooks charge all of NFS to `kernel:nfs`, since its sockets are the kernel's. This keeps
// the tracer attached while NFS is mounted and a window, the recorder or the ledger follows it, and gives each of them the
// requests of its time. They share the wire's bytes among those (share.ts), by way of exchanges.ts or readings.ts.
import { messageOf } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { type NfsOrigin, NfsTracer } from "../../bpf/nfs/tracer.ts";
import { KernelError } from "../../bpf/types.ts";
import { isNfsMounted, Mounts } from "./mounts.ts";
import { type Cause, monotonicUs, type NfsRequests, RequestQueue, type Wants } from "./requests.ts";

const DRAIN_MS = 200;
/** How often it looks whether NFS is still mounted. */
const REVIEW_MS = 5000;
const RETRY_MS = 300_000;

export interface Follower {
  /** Those that have ended, oldest first. */
  requests(): NfsRequests[];
  /** The same, and it forgets them. */
  take(): NfsRequests[];
  /** Call when NFS's bytes were seen on the wire: that is how a new mount is noticed. */
  sawTraffic(): void;
  isTracing(): boolean;
  close(): void;
}

/** It never throws. Where it cannot trace, it logs why and gives no requests. */
export class NfsWatch {
  readonly #log: Logger;
  readonly #mounts = new Mounts();
  readonly #queues = new Set<RequestQueue>();
  #tracer: NfsTracer | undefined;
  /** It runs while the tracer is attached. */
  #timer: NodeJS.Timeout | undefined;
  #reviewAtMs = 0;
  #retryAtMs = 0;

  /** Where NFS is mounted, it loads the programs now, so that the first window need not wait. */
  constructor(log: Logger) {
    this.#log = log;
    this.#review();
  }

  follow(wants: Wants): Follower {
    const queue = new RequestQueue(wants);
    this.#queues.add(queue);
    this.#review();
    return {
      requests: () => {
        this.#drain();
        return queue.held;
      },
      take: () => {
        this.#drain();
        return queue.held.splice(0);
      },
      sawTraffic: () => void (this.#timer || this.#review()),
      isTracing: () => this.#timer !== undefined,
      close: () => void (this.#queues.delete(queue) && this.#queues.size === 0 && this.#detach()),
    };
  }

  close(): void {
    this.#detach();
    this.#tracer?.close();
    this.#tracer = undefined;
  }

  #review(): void {
    this.#reviewAtMs = performance.now() + REVIEW_MS;
    if (performance.now() < this.#retryAtMs) return;
    try {
      if (isNfsMounted()) this.#attach();
      else this.close();
    } catch (error) {
      const remedy = error instanceof KernelError ? error.remedy : undefined;
      if (this.#retryAtMs === 0) this.#log.warn({ error: messageOf(error), remedy }, "NFS stays with kernel:nfs");
      this.#retryAtMs = performance.now() + RETRY_MS;
      this.close();
    }
  }

  #attach(): void {
    this.#tracer ??= new NfsTracer();
    if (this.#queues.size === 0) return;
    this.#tracer.attach();
    this.#timer ??= setInterval(() => {
      this.#drain();
      if (performance.now() >= this.#reviewAtMs) this.#review();
    }, DRAIN_MS).unref();
  }

  #detach(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#tracer?.detach();
  }

  #drain(): void {
    const causes = new Map<NfsOrigin, Cause | null>();
    const queues = [...this.#queues];
    if (this.#timer) {
      this.#tracer?.drain((origin, fromUs, toUs, sentBytes, receivedBytes) => {
        if (!causes.has(origin)) causes.set(origin, this.#causeOf(origin));
        const who = causes.get(origin) ?? null;
        for (const queue of queues)
          queue.add(origin, { who, server: origin.server, fromUs, toUs, requests: 1, sentBytes, receivedBytes });
      });
    }
    for (const queue of queues) queue.trim(monotonicUs());
  }

  #causeOf({ device, uid, process }: NfsOrigin): Cause | null {
    return device === null ? null : { uid, process, mount: this.#mounts.nameOf(device, process?.pid) };
  }
}
