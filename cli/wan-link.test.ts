import { expect, onTestFinished, test } from "vitest";
import { parseTimeUs } from "../base/units.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { LinkEvent } from "../events/wan/usage.ts";
import { startRig, until } from "../testing/rack.fixture.ts";
import { startSnmpd } from "../testing/snmpd.fixture.ts";
import { SITES } from "../testing/wan.fixture.ts";

test("a saturated link is announced once, and its readings have no gap, through a restart; a silent one is unknown, and a removed one cleared", async () => {
  const snmpd = await startSnmpd(() => ["rocommunity the-secret 127.0.0.1"]);
  onTestFinished(snmpd.remove);
  const snmp = JSON.stringify({ address: snmpd.address, interface: "lo", community: snmpd.secret("the-secret") });
  // The polls alone fill a loopback that is said to carry 1 kbit/s.
  const config = (speed) => `${SITES}ledger: { period: 1s }
links: { x.y: { from: nyc, to: chi, speed: ${speed}, poll: 1s, saturatedFor: 1s, snmp: ${snmp} } }`;
  const events = [];
  const rig = await startRig(config("1k"), async ({ connection }) => {
    connection.bus.subscribe(SUBJECTS.allLinks, ({ data }) =>
      events.push(LinkEvent.parse(JSON.parse(Buffer.from(data)))),
    );
  });
  onTestFinished(rig.stop);
  const ask = rig.client.wan;
  const seen = () => events.map(({ subject, type, data }) => `${subject} ${type} ${data.direction}`).sort();
  const saturated = ["x.y rackscope.link.saturated.v1 in", "x.y rackscope.link.saturated.v1 out"];
  await until(() => expect(seen()).toEqual(saturated));

  const { stderr } = await rig.coordinator.stop("SIGKILL");
  const killedUs = Date.now() * 1000;
  await rig.startCoordinator();
  await until(async () => {
    const [link] = await ask("links", {});
    expect(parseTimeUs(link.lastReading)).toBeGreaterThan(killedUs);
    expect(link.saturated).toBe(true);
  });
  expect((await ask("usage", { link: "x.y" })).link.routerGaps).toEqual([]);
  expect((await rig.run("wan", "links")).stdout).toMatch(/^x\.y +nyc +chi +1 kbit\/s .* saturated$/m);

  const watch = rig.start("watch");
  await until(() => expect(watch.output.stderr).toContain("Watching"));
  rig.configure(config("100T"));
  await until(() => expect(watch.output.stdout).toMatch(/ {2}link x\.y {2}cleared {2}nyc to chi, <0\.01% full$/m));
  await until(() =>
    expect(seen()).toEqual([...saturated.map((one) => one.replace("saturated", "cleared")), ...saturated]),
  );

  rig.configure(config("1k"));
  await until(() => expect(events).toHaveLength(6));
  expect(events.at(-1).data).toMatchObject({ hosts: [], peers: [] });
  await snmpd.stop();
  const unknown = {
    state: "unknown",
    saturated: false,
    outUtilisation: null,
    pollError: expect.stringContaining("No answer"),
  };
  await until(async () => expect(await ask("links", {})).toMatchObject([unknown]));

  rig.configure(SITES);
  const removed = { type: "rackscope.link.cleared.v1", data: { removed: true } };
  await until(() => expect(events.slice(6)).toMatchObject([removed, removed]));
  expect(stderr + rig.coordinator.output.stderr).not.toContain("the-secret");
});
