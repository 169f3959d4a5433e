import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findProgram, PACKAGE_ROOT } from "../base/package.ts";
import { startControlPlane } from "../simulations/lab/control-plane.ts";
import { openLab } from "../simulations/lab/lab.ts";
import { forwardPort } from "../simulations/lab/port-forward.ts";
import { buildRack } from "../simulations/lab/rack.ts";
import { snmpdCommand } from "../simulations/lab/sites-snmpd.ts";
import { until } from "../testing/rack.fixture.ts";

const RULES = join(PACKAGE_ROOT, "deploy/prometheus/alerts.yaml");
const DASHBOARD = join(PACKAGE_ROOT, "deploy/grafana/dashboard.json");
const RACK = '=r"} 1\n<b>\\\x1b[2J';
const promtool = (args, input = "") => execFileSync(findProgram("promtool"), args, { input, stdio: "pipe" }).toString();

test("promtool accepts the rules, and they fire when they should", () => {
  expect(promtool(["check", "rules", RULES])).toContain("SUCCESS");
  expect(promtool(["test", "rules", RULES.replace(".yaml", ".test.yaml")])).toContain("SUCCESS");
});

test("a real Prometheus scrapes both daemons, names stay text, every rule's metrics exist, and every panel has data", async () => {
  const lab = openLab();
  onTestFinished(() => lab.close());
  const [host, peer] = buildRack(lab, { name: "r", hosts: 2 }).hosts;
  const community = join(lab.folder, "community");
  writeFileSync(community, "secret");
  // The polls alone fill a loopback that is said to carry 1 kbit/s.
  const snmp = { address: "127.0.0.1:1161", interface: "lo", community: { file: community } };
  const links = { x: { from: "a", to: "b", speed: "1k", poll: "1s", saturatedFor: "1s", snmp } };
  const plane = await startControlPlane(lab, {
    config: { sites: { a: "10.201.0.0/16", b: "10.202.0.0/16" }, ledger: { period: "1s", racks: "none" }, links },
  });
  const { namespace } = plane;
  namespace.spawn(snmpdCommand(namespace.folder, `udp:${snmp.address}`, ["rocommunity secret 127.0.0.1"]));
  // Without TCP, loss is not measured.
  const serve =
    "require('net').createServer((c) => setInterval(() => c.write('x'), 5)).listen(5000, () => console.log('up'))";
  await peer.spawn([process.execPath, "-e", serve]).printed(/up/);
  host.spawn([process.execPath, "-e", `require('net').connect(5000, '${peer.address}').resume()`]);
  const agentAddress = plane.attach(host);
  const targets = { coordinator: "127.0.0.1:9470", agent: `${agentAddress}:9472` };
  await plane.startAgents([{ ...host, rack: RACK }], () => ({ args: ["--listen", targets.agent] }));
  await until(async () => expect((await plane.client.capture({ rack: RACK, buckets: 500 })).status).toBe("complete"));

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

  await until(async () => expect(await value('rackscope_link_saturated{link="x"}')).toBe("1"));

  const { panels, templating } = JSON.parse(readFileSync(DASHBOARD, "utf8"));
  const queries = [
    ...new Set(readFileSync(RULES, "utf8").match(/rackscope_\w+/g)),
    ...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr.replaceAll("$rack", ".*"))),
    ...templating.list.flatMap(({ query }) => /^label_values\((\w+)/.exec(query)?.[1] ?? []),
  ];
  for (const text of queries) await until(async () => expect(await query(text), text).not.toEqual([]));

  for (const [address, port] of [
    ["127.0.0.1", 9470],
    [agentAddress, 9472],
  ]) {
    const daemon = `http://127.0.0.1:${await forwardPort(namespace, address, port)}`;
    expect((await fetch(`${daemon}/healthz`)).status).toBe(200);
    expect(promtool(["check", "metrics"], await (await fetch(`${daemon}/metrics`)).text())).toBe("");
  }
});
