// The desk against a real snmpd, with no NATS: what it logs for each way that a host is matched to a port.
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { Config } from "../../config/config.ts";
import { LogEvent } from "../../events/log/log.ts";
import { fromSnapshot, toSnapshot } from "../../state-machines/log-snapshot.ts";
import { apply, emptyLogState } from "../../state-machines/log-state.ts";
import { startSnmpd } from "../../testing/snmpd.fixture.ts";
import { SwitchDesk } from "./desk.ts";

const INDEXES = [9001, 9002, 9003, 9004, 9005, 9006];
let snmpd;

beforeAll(async () => {
  snmpd = await startSnmpd(() => [
    "rocommunity secret 127.0.0.1",
    ...INDEXES.flatMap((index) => [
      `override .1.3.6.1.2.1.31.1.1.1.1.${index} octet_str Et${index}`,
      `override .1.3.6.1.2.1.31.1.1.1.18.${index} octet_str to-${index}`,
      ...(index === 9006 ? [] : [`override .1.3.6.1.2.1.2.2.1.19.${index} counter 7`]),
    ]),
  ]);
});
afterAll(() => snmpd?.remove());

const port = (switchPort, name = "eth0", on = "tor") => ({
  interface: name,
  switch: on,
  switchPort,
  linkBitsPerSecond: 1e9,
});
const HOSTS = {
  heard: [port("Et9001")],
  aliased: [port("to-9002")],
  overruled: [port("Et9001")],
  bonded: [port(undefined), port(undefined, "eth1"), port("x", "eth2", "unpolled")],
  twin1: [port("Et9005")],
  twin2: [port("Et9005")],
  bare: [port("Et9006")],
  mistyped: [port("Et901")],
};

test("each host is matched by configuration or LLDP, or told why not, also after a snapshot", async () => {
  const before = emptyLogState();
  for (const [host, ports] of Object.entries(HOSTS)) apply(before, { type: "host.joined", host, rack: "r", ports }, {});
  const state = fromSnapshot(toSnapshot(before));
  const snmp = { address: snmpd.address, community: snmpd.secret("secret") };
  const ports = { overruled: "9003", bonded: "Et9001x", "bonded/eth1": "Et9004" };
  const config = Config.parse({ switches: { tor: { snmp, ports, refresh: "0s" }, stray: { snmp } } });
  const warnings = [];
  const log = { ...silentLogger, warn: (fields, message) => warnings.push({ ...fields, message }) };
  const desk = new SwitchDesk({ clock: systemClock, log, config: () => config }, { wake() {} }, state);
  const emit = (event) => apply(state, LogEvent.parse(event), { seq: 1, atUs: 1 });
  const turn = () => {
    desk.plan({ state, nowUs: systemClock.nowUs(), full: false, emit });
    desk.act();
  };
  const eventually = (look) =>
    vi.waitFor(
      () => {
        turn();
        look();
      },
      { timeout: 20_000 },
    );
  try {
    await eventually(() => expect(warnings).toContainEqual(expect.objectContaining({ port: "Et901" })));
    const window = { startUs: Math.ceil(Date.now() + 200) * 1000, intervalUs: 1000, buckets: 10 };
    emit({ type: "capture.requested", captureId: "c", rack: "r", grid: window });
    emit({ type: "capture.scheduled", captureId: "c", window, deadlineUs: 1, hosts: Object.keys(HOSTS) });
    await eventually(() => expect(state.active.get("c").context.switchCounts).toBeDefined());
  } finally {
    desk.stop();
  }
  const logged = state.active.get("c").context.switchCounts;
  expect(logged.map((one) => [one.host, one.port, one.reason ?? one.counts.outDiscards])).toEqual([
    ["heard", "Et9001", 0],
    ["aliased", "to-9002", 0],
    ["overruled", "9003", 0],
    ["bonded", null, expect.stringMatching(/port on the switch is not known/)],
    ["bonded", "Et9004", 0],
    ["twin1", "Et9005", expect.stringMatching(/Several hosts/)],
    ["twin2", "Et9005", expect.stringMatching(/Several hosts/)],
    ["bare", "Et9006", expect.stringMatching(/no discard or error counters/)],
    ["mistyped", "Et901", expect.stringMatching(/no interface "Et901". The nearest is "Et9001"/)],
  ]);
  expect(warnings.filter(({ message }) => /no host/.test(message))).toMatchObject([{ switch: "stray" }]);
});
