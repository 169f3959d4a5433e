import { createServer } from "node:http";
import { type Health, healthMetric, natsTrouble, troubleOf } from "../base/health.ts";
import { type Address, type Listening, listen } from "../base/listen.ts";
import { byLabel, type Metric, renderMetrics } from "../base/metrics.ts";
import type { RunningAgent } from "./daemon.ts";

export interface Monitored {
  agent: RunningAgent;
  host: string;
  rack: string;
  connected(): boolean;
}

/** Serves /metrics and /healthz. They tell nothing of the host's traffic, so they need no token. */
export function monitorAgent(address: Address, monitored: Monitored): Promise<Listening> {
  const { agent, host, rack, connected } = monitored;
  const server = createServer(async (request, response) => {
    const reply = (status: number, text: string): void => {
      response.writeHead(status, { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" }).end(text);
    };
    const [path] = (request.url ?? "").split("?");
    if (path !== "/metrics" && path !== "/healthz") return reply(404, "Try /metrics or /healthz.\n");
    const health = { nats: natsTrouble(connected()), ...(await agent.health()) };
    const trouble = troubleOf(health);
    if (path === "/metrics") reply(200, await renderMetrics(metricsOf(monitored, health), { host, rack }));
    else reply(trouble ? 503 : 200, `${trouble ?? "ok"}\n`);
  });
  return listen(server, address);
}

function metricsOf({ agent, connected }: Monitored, health: Health): Metric[] {
  const stats = agent.stats();
  const windows = byLabel("outcome", Object.entries({ sampled: stats.windows, refused: stats.refusals }));
  const clockErrorSeconds = stats.clockErrorUs === null ? null : stats.clockErrorUs / 1e6;
  return [
    healthMetric("agent", health),
    ["rackscope_agent_connected", "1 while connected to NATS.", Number(connected())],
    ["rackscope_agent_recording", "1 while the recorder runs.", Number(stats.recorder === "recording")],
    ["rackscope_agent_windows_total", "Rack windows that were asked for.", windows],
    ["rackscope_agent_sample_sets_confirmed_total", "Sample sets that the coordinator confirmed.", stats.confirmed],
    ["rackscope_agent_sample_sets_lost_total", "Sample sets that left the spool unconfirmed.", stats.lost],
    ["rackscope_agent_malformed_messages_total", "Messages that could not be used.", stats.malformed],
    ["rackscope_agent_spool_sample_sets", "Sample sets that wait for confirmation.", stats.spoolSets],
    ["rackscope_agent_spool_bytes", "Their size.", stats.spoolBytes],
    ["rackscope_agent_clock_bounded", "1 where the clock has an error bound.", Number(clockErrorSeconds !== null)],
    ["rackscope_agent_clock_error_seconds", "The bound on the clock's error against UTC.", clockErrorSeconds],
  ];
}
