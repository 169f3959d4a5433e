// kube-scheduler's `prioritize`. It never filters, so it can steer a pod but never leave one pending.
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { z } from "zod";
import type { Clock } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { decodeJson } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import type { Logger } from "../base/logger.ts";
import { ownerOf } from "../base/pod-owner.ts";
import type { Board } from "./board.ts";

const BEST_SCORE = 10;
/** Without nodeCacheCapable, whole Node objects arrive, at about 10 KB each. */
const MAX_BODY_BYTES = 32 * 1024 * 1024;

const ObjectName = z.string().max(LIMITS.nameLength);
const Arguments = z.object({
  Pod: z.object({ metadata: z.object({ name: ObjectName.default(""), namespace: ObjectName.default("default") }) }),
  Nodes: z.object({ items: z.array(z.object({ metadata: z.object({ name: ObjectName }) })).nullish() }).nullish(),
  NodeNames: z.array(ObjectName).max(LIMITS.hostsPerFleet).nullish(),
});

export interface ExtenderDeps {
  board: Board;
  /** Whether the board can be trusted now. */
  current(): boolean;
  /** Logs what it would do, and scores all nodes alike. */
  dryRun: boolean;
  clock: Pick<Clock, "nowUs">;
  log: Logger;
}

export function extenderApp({ board, current, dryRun, clock, log }: ExtenderDeps): Hono {
  function prioritize({ Pod, Nodes, NodeNames }: z.infer<typeof Arguments>): { Host: string; Score: number }[] {
    const nodes = NodeNames ?? Nodes?.items?.map(({ metadata }) => metadata.name) ?? [];
    const { namespace, name } = Pod.metadata;
    const workload = `k8s:${namespace}/${ownerOf(name)}`;
    const avoid = current() ? board.avoid(workload, clock.nowUs()) : [];
    // The kubelet registers a host under its name in lower case.
    const scores = new Map(avoid.flatMap((rack) => rack.nodes.map((node) => [node.toLowerCase(), scoreOf(rack.harm)])));
    const lowered = nodes.filter((node) => scores.has(node.toLowerCase())).length;
    if (lowered > 0) {
      const fields = { pod: `${namespace}/${name}`, workload, racks: avoid.map(({ rack }) => rack), nodes: lowered };
      log.info(fields, dryRun ? "would steer a pod away (dry run)" : "steered a pod away");
    }
    return nodes.map((Host) => ({ Host, Score: (dryRun ? undefined : scores.get(Host.toLowerCase())) ?? BEST_SCORE }));
  }

  const limit = bodyLimit({
    maxSize: MAX_BODY_BYTES,
    onError: (c) => c.json({ error: "The request is over 32 MiB. Set nodeCacheCapable: true." }, 413),
  });
  return new Hono()
    .post("/prioritize", limit, async (c) => {
      const body = new Uint8Array(await c.req.arrayBuffer());
      let request: z.infer<typeof Arguments>;
      try {
        request = decodeJson(Arguments, body);
      } catch (error) {
        return c.json({ error: `${messageOf(error)} Send kube-scheduler's ExtenderArgs.` }, 400);
      }
      return c.json(prioritize(request));
    })
    .get("/healthz", (c) =>
      // Healthy without NATS too: a restart would not bring it back.
      c.json({
        following: current(),
        dryRun,
        racks: board.rackCount,
        workloads: board.workloads(clock.nowUs()).length,
      }),
    )
    .notFound((c) => c.json({ error: "This serves POST /prioritize and GET /healthz." }, 404))
    .onError((error, c) => {
      log.warn({ error: error.message }, "a request failed");
      return c.json({ error: error.message }, 500);
    });
}

/** Any advice costs a node at least a point. */
function scoreOf(harm: number): number {
  return Math.min(BEST_SCORE - 1, Math.round(BEST_SCORE * (1 - harm)));
}
