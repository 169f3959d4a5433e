import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findProgram, PACKAGE_ROOT } from "../base/package.ts";
import { startControlPlane } from "../simulations/lab/control-plane.ts";
import { openLab } from "../simulations/lab/lab.ts";
import { forwardPort } from "../simulations/lab/port-forward.ts";
import { buildRack } from "../simulations/lab/rack.ts";
import { until } from "../testing/rack.fixture.ts";

const RULES = join(PACKAGE_ROOT, "deploy/prometheus/alerts.yaml");
const RACK = '=r"} 1\n<b>\\\x1b[2J';
const promtool = (args, input = "") => execFileSync(findProgram("promtool"), args, { input, stdio: "pipe" }).toString();

test("promtool accepts the rules, and they fire when they should", () => {
  expect(promtool(["check", "rules", RULES])).toContain("SUCCESS");
  expect(promtool(["test", "rules", RULES.replace(".yaml", ".test.yaml")])).toContain("SUCCESS");
});

test("a real Prometheus scrapes both daemons, names stay text, and every rule's metrics exist", async () => {
  const lab = openLab();
  onTestFinished(() => lab.close());
  const [host] = buildRack(lab, { name: "r", hosts: 1 }).hosts;
  const plane = await startControlPlane(lab);
  const { namespace } = plane;
  const agentAddress = plane.attach(host);
  const targets = { coordinator: "127.0.0.1:9470", agent: `${agentAddress}:9472` };
  await plane.startAgents([{ ...host, rack: RACK }], () => ({ args: ["--listen", targets.agent] }));
  await until(async () => expect((await plane.client.capture({ rack: RACK, buckets: 50 })).status).toBe("complete"));

  const config = join(namespace.folder, "prometheus.yaml");
  const jobs = Object.entries(targets).map(([job, target]) => ({
    job_name: `rackscope-${job}`,
    static_configs: [{ targets: [target] }],
  }));
  writeFileSync(
    config,
    JSON.stringify({ global: { scrape_interval: "1s" }, rule_files: [RULES], scrape_configs: jobs }),
  );
  const flags = [
    `--config.file=${config}`,
    `--storage.tsdb.path=${namespace.folder}/tsdb`,
    "--web.listen-address=127.0.0.1:9090",
  ];
  const prometheus = namespace.spawn([findProgram("prometheus"), ...flags]);
  await prometheus.printed(/ready to receive/);
  const url = `http://127.0.0.1:${await forwardPort(namespace, "127.0.0.1", 9090)}`;
  const query = async (text) =>
    (await (await fetch(`${url}/api/v1/query?query=${encodeURIComponent(text)}`)).json()).data.result;
  const value = async (text) => (await query(text))[0]?.value[1];

  await until(async () => expect(await value("sum(up)")).toBe("2"));
  await until(async () => expect(await value("count(rackscope_rack_bursts)")).toBe("1"));
  expect(await value('rackscope_coordinator_reports_total{status="complete"}')).toBe("1");
  expect(await value('rackscope_agent_windows_total{outcome="sampled"}')).toBe("1");
  expect(await value('rackscope_hosts{status="alive"}')).toBe("1");
  const racks = (await query('{rack!="",__name__=~"rackscope_(build_info|rack_bursts)"}')).map(
    ({ metric }) => metric.rack,
  );
  expect(racks).toEqual(Array(2).fill('=r"} 1\\u000a<b>\\\\u001b[2J'));

  // An idle rack has no TCP, so its loss is not measured, and has no sample.
  const used = new Set(readFileSync(RULES, "utf8").match(/rackscope_\w+/g));
  const absent = [];
  for (const name of used) if ((await query(name)).length === 0) absent.push(name);
  expect(absent.filter((name) => !/^rackscope_rack_(lossy_bursts|lost_packets)$/.test(name))).toEqual([]);

  for (const [address, port] of [
    ["127.0.0.1", 9470],
    [agentAddress, 9472],
  ]) {
    const daemon = `http://127.0.0.1:${await forwardPort(namespace, address, port)}`;
    expect((await fetch(`${daemon}/healthz`)).status).toBe(200);
    expect(promtool(["check", "metrics"], await (await fetch(`${daemon}/metrics`)).text())).toBe("");
  }
});
