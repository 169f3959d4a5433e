import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PACKAGE_ROOT } from "../base/package.ts";
import { launch } from "../testing/rack.fixture.ts";

const read = (...names) => names.map((name) => readFileSync(join(PACKAGE_ROOT, "deploy", name), "utf8")).join("\n");

test.concurrent.each([
  ["agent", ["kubernetes/chart/templates/agent.yaml"]],
  ["coordinator", ["kubernetes/chart/templates/coordinator.yaml"]],
])("the %s's deploy files set only what it reads", async (daemon, more) => {
  const text = read(`systemd/rackscope-${daemon}.service`, `systemd/${daemon}.env`, ...more);
  const { stdout } = await launch([daemon, "--help"]).ended;
  const variables = (within) => within.match(/RACKSCOPE_[A-Z_]+/g);
  // The help names that one by its alias, NATS_URL.
  expect([...variables(stdout), "RACKSCOPE_SERVER"]).toEqual(expect.arrayContaining([...new Set(variables(text))]));
  // The systemd of Ubuntu 22.04 does not know this specifier.
  expect(text).not.toContain("%d");
});

test("an agent and the extender can share a node", () => {
  const [, port] = /urlPrefix: .*:(\d+)/.exec(read("kube-scheduler.yaml"));
  expect(read("kubernetes/chart/templates/agent.yaml", "systemd/agent.env")).not.toContain(port);
});
