// The ledger as a fleet runs it: over TLS, each part with its own role's credentials.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { encodeJson } from "../base/json.ts";
import { Client } from "../client/client.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { until } from "../testing/rack.fixture.ts";
import { CLOCK, PORT } from "../testing/sample-set.fixture.ts";
import { startSecuredFleet } from "../testing/secured.fixture.ts";
import { at, deliver, period, SITES } from "../testing/wan.fixture.ts";

let fleet, nyc, chi;
const configPath = () => join(fleet.folder, "rackscope.yaml");

async function joinHost(host, rack) {
  const { bus } = await fleet.open("agent", host);
  const agent = { bus, settings: undefined };
  bus.subscribe(SUBJECTS.toAgent(host), ({ data }) => {
    agent.settings = JSON.parse(Buffer.from(data).toString()).settings ?? agent.settings;
  });
  const hello = { type: "hello", host, rack, instance: "one", version: "0", ports: [PORT], clock: CLOCK };
  await until(() => {
    bus.publish(SUBJECTS.fromAgent(host), encodeJson({ ...hello, settingsId: null }));
    expect(agent.settings).toBeDefined();
  });
  return agent;
}

beforeAll(async () => {
  fleet = await startSecuredFleet();
  writeFileSync(configPath(), `${SITES}ledger: { racks: "n*" }`);
  const flags = ["--config", configPath(), "--state-dir", join(fleet.folder, "state")];
  fleet.start(await fleet.creds("coordinator", "one"), "coordinator", ...flags);
  [nyc, chi] = await Promise.all([joinHost("nyc1", "nyc"), joinHost("chi1", "chi")]);
});
afterAll(() => fleet?.stop());

test("an agent's period and a service's telemetry reach a reader", async () => {
  await deliver(nyc.bus, [period("nyc1", 0, [["svc", "mirrord", "systemd:mirror.service", "egress", 1000]])]);
  const service = new Client(await fleet.open("service", "mirror"));
  const record = { id: "1", user: "ada", bytes: 600, direction: "sent", remoteSite: "chi", start: at(0), end: at(10) };
  const receipt = await service.sendTelemetry({ host: "nyc1", service: "mirrord", records: [record] });
  expect(receipt).toMatchObject({ accepted: 1 });

  const flags = ["--by", "user", "--since", at(0), "--json"];
  const { rows, status, stderr } = await fleet.start(await fleet.creds("reader", "ada"), "wan", ...flags).ended;
  expect(status, stderr).toBe(0);
  expect(stderr).toContain('"ledger.racks" leaves them out: the hosts of chi.');
  const way = { measuredAt: "nyc", fromSite: "nyc", toSite: "chi" };
  expect(rows()).toEqual([
    { user: "ada", ...way, bytes: 600 },
    { user: "svc", ...way, bytes: 400 },
  ]);
});

test("the ledger is on rack by rack, and a change reaches running agents", async () => {
  expect(nyc.settings.ledger).toEqual({ periodUs: 10_000_000 });
  // It has the sites even so, for a capture's cross-site counters.
  expect(chi.settings).toMatchObject({ ledger: null, sites: [{ name: "chi" }, { name: "nyc" }] });

  writeFileSync(configPath(), "sites: { chi: 10.1.0.0/16, lab: 10.1.9.0/24 }\nledger: { racks: chi, period: 5s }");
  await until(() => {
    expect(nyc.settings.ledger).toBeNull();
    expect(chi.settings).toMatchObject({ ledger: { periodUs: 5_000_000 }, sites: [{ name: "chi" }, { name: "lab" }] });
  });
});
