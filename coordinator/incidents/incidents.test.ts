// Incidents and summaries, from a real coordinator: through the command line, the library, the API, the page and a webhook.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { systemClock } from "../../base/clock.ts";
import { encodeJson } from "../../base/json.ts";
import { formatTime } from "../../base/units.ts";
import { connect } from "../../client/index.ts";
import { readConfig } from "../../config/file.ts";
import { digestReport } from "../../correlator/fleet/digest.ts";
import { summarise } from "../../events/reports/report.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { publishReport } from "../../simulations/synthetic/publish.ts";
import { startRig, until } from "../../testing/rack.fixture.ts";
import { host, reportOf, wave } from "../../testing/sets.fixture.ts";
import { openStore } from "../../transport/streams.ts";
import { cellsOf, useBrowser } from "../../web/page.fixture.ts";
import { openIncidentStreams } from "./incidents.ts";

const open = useBrowser();
const JOB = "<b>job\x1b[2J";
const SHOWN = "<b>job\\u001b[2J";
const BASE = reportOf(["a", "b"].map((name) => host(name, { tasks: { web: wave(20, [[3, 2]]) } })));
const posts = [];
let rig, receiver, reports, events, settings;
let statusFor = () => 200;

beforeAll(async () => {
  receiver = createServer(async (request, response) => {
    const event = await json(request);
    const status = statusFor(event);
    posts.push({ ...event, status, headers: request.headers });
    response.writeHead(status, { Location: "/elsewhere" }).end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const webhook = `http://me:s3%40cret@127.0.0.1:${receiver.address().port}/hook`;
  settings = (closeAfter) =>
    `recorder: { summary: 1s }\nincidents: { closeAfter: ${closeAfter}, webhook: "${webhook}" }\n`;
  rig = await startRig(settings("1h"));
  ({ reports } = await openStore(rig.client.connection, readConfig(undefined)));
  [events] = await openIncidentStreams(rig.client.connection, readConfig(undefined));
});
afterAll(async () => {
  await rig.stop();
  receiver.close();
});

/** Host a loses `lost` packets, and host b one. With a culprit, that is an incast on host a. */
function triggered(captureId, rack, agoSeconds, culprit, lost, changes = {}) {
  const atUs = systemClock.nowUs() - agoSeconds * 1e6;
  const finding = {
    kind: "incast",
    severity: "critical",
    strength: "confirmed",
    message: "",
    nextStep: "",
    evidence: {},
  };
  const report = {
    ...summarise(BASE),
    captureId,
    rack,
    start: formatTime(atUs - 1e6),
    cause: { kind: "trigger", trigger: "loss", host: "a", at: formatTime(atUs) },
    ports: summarise(BASE).ports.map((port, i) => ({
      ...port,
      loss: { packets: i ? 1 : lost, exact: true, evidence: [], tasks: [] },
    })),
    findings: culprit ? [{ ...finding, hosts: ["a"], culprit }] : [],
    ...changes,
  };
  return publishReport(reports, report, digestReport({ ...report, bursts: [] })).then(() => report);
}

async function storedEvents() {
  const { last } = await events.bounds();
  const all = await Promise.all(Array.from({ length: last }, (_, i) => events.get(i + 1)));
  return all.map(({ data }) => JSON.parse(Buffer.from(data)));
}

test("repeats are one incident, which opens and closes once through a failover, and reaches every reader", async () => {
  const watchers = [[], ["--json"], ["--json", "--incidents", "--rack", "r2"]].map((flags) =>
    rig.start("watch", ...flags),
  );
  await until(() => expect(watchers.filter(({ output }) => !output.stderr.includes("Watching"))).toEqual([]));
  statusFor = () => (posts.length < 1 ? 302 : 200);
  const first = await triggered("c1", "r1", 50, JOB, 10);
  await until(async () => expect(await storedEvents()).toHaveLength(1));
  const last = await triggered("c2", "r1", 40, JOB, 5);
  await triggered("c2", "r1", 0, JOB, 70, { revision: 2, start: last.start, cause: last.cause });
  await triggered("c3", "r2", 30, null, 3);
  await triggered("c4", "r1", 20, JOB, 999, { cause: { kind: "request" } });
  const incast = {
    rack: "r1",
    kind: "incast",
    workload: JOB,
    first: first.cause.at,
    last: last.cause.at,
    count: 2,
    lostPackets: 80,
    lossExact: true,
    worstCaptureId: "c2",
  };
  const listed = [
    { ...incast, open: true },
    { rack: "r2", kind: "unexplained", workload: null, count: 1, lostPackets: 4 },
  ];
  const library = await connect({ server: rig.server.url });
  expect(await library.incidents()).toMatchObject(listed);
  expect(await library.incidents({ workload: JOB, sinceUs: systemClock.nowUs() - 3600e6 })).toEqual([listed[0]]);
  expect(await library.incidents({ untilUs: systemClock.nowUs() - 3600e6 })).toEqual([]);
  await library.close();
  expect((await rig.run("incidents", "--since", "1h")).stdout).toMatch(
    /\nopen +r1 +incast +<b>job\\u001b\[2J .* 2 +80 +c2\nopen +r2 +unexplained/,
  );
  const page = await open(`${await rig.httpUrl()}/#/incidents`);
  await until(async () =>
    expect((await cellsOf(page, "Incidents")).map((row) => row.toSpliced(4, 2).join())).toEqual([
      `open,r1,incast,${SHOWN},2,80,Worst burst`,
      "open,r2,unexplained,–,1,4,Worst burst",
    ]),
  );
  await page.close();

  // The next leader has a read model of its own to build, and finds the last event undelivered.
  await until(() => expect(posts.filter(({ status }) => status === 200)).toHaveLength(2));
  statusFor = () => 503;
  await triggered("c5", "r3", 10, "refused", 1);
  await until(() => expect(posts.at(-1).status).toBe(503));
  const log = (await rig.coordinator.stop("SIGKILL")).stderr;
  expect([log.includes("It answered 302"), log.includes("cret")]).toEqual([true, false]);
  statusFor = ({ subject, data }) => (subject === "r3" && data.open ? 400 : 200);
  rig.configure(settings("1s"));
  await rig.startCoordinator("--state-dir", `${rig.stateDir}-2`);
  await until(() => expect(posts.filter(({ status }) => status === 200)).toHaveLength(5));
  const stored = await storedEvents();
  const changes = (all) => all.map(({ subject, type }) => `${subject} ${type.split(".")[2]}`);
  expect(changes(stored)).toEqual(
    ["opened", "closed"].flatMap((change) => ["r1", "r2", "r3"].map((rack) => `${rack} ${change}`)),
  );
  expect(stored[3].data).toEqual({ ...incast, open: false, incidentId: stored[0].data.incidentId });
  expect(posts.filter(({ status }) => status === 200 || status === 400).map(({ id }) => id)).toEqual(
    stored.map(({ id }) => id),
  );
  expect(posts[0].headers).toMatchObject({
    authorization: `Basic ${btoa("me:s3@cret")}`,
    "content-type": "application/cloudevents+json",
  });
  expect(await (await fetch(`${await rig.httpUrl()}/api/v1/incidents?rack=r1`)).json()).toEqual([
    { ...incast, open: false },
  ]);

  // A revision of a closed incident's capture opens nothing, nor does a stale or a future capture. A new one does.
  await triggered("c1", "r1", 0, JOB, 11, { revision: 2, start: first.start, cause: first.cause });
  await triggered("stale", "r4", 2 * 86_400, null, 3);
  await triggered("ahead", "r5", -3600, null, 3);
  await triggered("c6", "r2", 0, null, 3);
  await until(() => expect(watchers[0].output.stdout.match(/ {2}incident {2}/g)).toHaveLength(8));
  await until(() => expect(watchers[2].rows().filter(({ type }) => type.includes("incident"))).toHaveLength(4));
  const again = (await storedEvents()).slice(6);
  expect(changes(again)).toEqual(["r2 opened", "r2 closed"]);
  expect(again[1].data).toMatchObject({ count: 1, incidentId: expect.not.stringMatching(stored[1].data.incidentId) });
  expect(await rig.client.incidents("incidents", { rack: "r4", sinceUs: 0 })).toMatchObject([{ open: false }]);
  const [text, released] = await Promise.all(watchers.map((watcher) => watcher.stop()));
  expect(text.stdout).toMatch(
    /:closed {2}r1 {2}incident {2}incast of <b>job\\u001b\[2J, in 2 captures. Lost: 80 packets. See c2./,
  );
  expect([...new Set(released.rows().map(({ type }) => type))]).toEqual(["rackscope.report.v1"]);
});

test("summaries add up by rack and workload, with the share of time covered, and outlast their leader", async () => {
  await Promise.all(
    ["a", "b"].map((name) => rig.addHost(name, "s1")).concat(rig.addHost("c", "s2"), rig.addHost("d", "s3")),
  );
  const minuteUs = Math.floor(systemClock.nowUs() / 60e6 - 3) * 60e6;
  const say = (host, rack, workload, lostPackets, changes = {}) => {
    const tally = { bursts: 5, lossyBursts: 2, lostPackets };
    const period = { startUs: minuteUs, periodUs: 60e6, coveredUs: 60e6, lossExact: true };
    rig.bus.publish(
      SUBJECTS.fromAgent(host),
      encodeJson({ type: "summary", host, rack, ...period, ...tally, workloads: [{ workload, ...tally }], ...changes }),
    );
  };
  const recorded = async (filter = {}) =>
    (await rig.client.reports("fleet", { sinceUs: minuteUs, untilUs: minuteUs + 60e6, ...filter })).recorded;
  expect(await recorded()).toBeUndefined();
  say("a", "s1", JOB, 100);
  await until(async () => expect(await recorded()).toMatchObject({ lostPackets: 100, coveredShare: 1 / 4 }));
  say("stranger", "s1", "web", 1e6);
  say("c", "s2", "web", 1e6, { startUs: minuteUs + 3600e6 });
  say("c", "s2", "web", 1e6, { coveredUs: 61e6 });
  say("b", "s1", "web", 20, { coveredUs: 30e6 });
  say("c", "s2", "web", 3, { lossExact: false });
  const whole = {
    from: formatTime(minuteUs),
    to: formatTime(minuteUs + 60e6),
    bursts: 15,
    lossyBursts: 6,
    lostPackets: 123,
    lossExact: false,
    coveredShare: 2.5 / 4,
    racks: [
      { rack: "s1", bursts: 10, lossyBursts: 4, lostPackets: 120, lossExact: true, coveredShare: 0.75 },
      { rack: "s2", bursts: 5, lossyBursts: 2, lostPackets: 3, lossExact: false, coveredShare: 1 },
    ],
    workloads: [
      { workload: JOB, bursts: 5, lossyBursts: 2, lostPackets: 100 },
      { workload: "web", bursts: 10, lossyBursts: 4, lostPackets: 23 },
    ],
  };
  await until(async () => expect(await recorded()).toEqual(whole));
  expect(await recorded({ racks: ["s[2-3]"] })).toMatchObject({ coveredShare: 0.5, workloads: [{ lostPackets: 3 }] });
  expect(await recorded({ workload: JOB })).toMatchObject({ lostPackets: 100, racks: [{ rack: "s1" }] });
  expect(await recorded({ sinceUs: minuteUs + 60e6, untilUs: minuteUs + 120e6 })).toMatchObject({ coveredShare: 0 });
  const metrics = await (await fetch(`${await rig.httpUrl()}/metrics`)).text();
  for (const line of ['lost_packets_total{rack="s1"} 120', 'host_seconds_total{rack="s1"} 90', "share 0."])
    expect(metrics).toContain(`rackscope_recorded_${line}`);

  await rig.coordinator.stop("SIGKILL");
  await rig.startCoordinator("--state-dir", `${rig.stateDir}-3`);
  await until(async () => expect(await recorded()).toEqual(whole));
  say("d", "s3", "web", 7);
  // With no range, by the hour.
  await until(async () => expect((await rig.client.reports("fleet", {})).recorded).toMatchObject({ lostPackets: 130 }));
  expect((await rig.run("fleet", "--rack", "s1")).stdout).toMatch(
    /^The recorders covered \d+% .*Lost:\s120\spackets.*\ns1 +10 +4 +120 +\d+%\n.* ≥100\n/s,
  );
  const page = await open(`${await rig.httpUrl()}/#/fleet`);
  await until(async () =>
    expect((await cellsOf(page, "Recorded workloads")).map(String)).toEqual([`${SHOWN},5,2,≥100`, "web,15,6,≥30"]),
  );
});
