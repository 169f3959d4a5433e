import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { encodeJson } from "../base/json.ts";
import { encodeSampleSet } from "../events/samples/codec.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { startRig, until } from "../testing/rack.fixture.ts";
import { host } from "../testing/sets.fixture.ts";
import { startSnmpd } from "../testing/snmpd.fixture.ts";
import { at, deliver, period } from "../testing/wan.fixture.ts";
import { captureCases } from "./capture/cases.fixture.ts";
import { rdmaCases } from "./capture/rdma.fixture.ts";
import { switchCases } from "./capture/switch-cases.fixture.ts";
import { fleetCases } from "./fleet/cases.fixture.ts";
import { addFleet } from "./fleet.fixture.ts";
import { addReading, linksCases } from "./links/cases.fixture.ts";
import { useBrowser } from "./page.fixture.ts";

const HOSTILE = "</script><img src=x onerror=alert(1)>\x1b[31m";
const SHOWN = HOSTILE.replace("\x1b", "\\u001b");
let rig;
let url;
let captureId;
const open = useBrowser();

beforeAll(async () => {
  rig = await startRig("racks: {r1: {hosts: absent1}}", addReading);
  await rig.addHost("a", "r1", { lossy: true });
  await rig.addHost("b", "r1");
  await rig.addHost(HOSTILE, HOSTILE, { task: HOSTILE });
  url = await rig.httpUrl();
});
afterAll(() => rig.stop());

const shown = (page) => page.getByLabel("Time shown").textContent();
const panel = (page) => page.getByRole("complementary");

/** The colour at a share of the time shown, in the middle of the first row. */
const pixel = (page, share) =>
  page
    .locator("canvas.rows")
    .evaluate(
      (canvas, at) => [...canvas.getContext("2d").getImageData(132 + at * (canvas.width - 144), 14, 1, 1).data],
      share,
    );

test("start a capture, zoom, open a burst, and reload the URL", async () => {
  const page = await open(`${url}/`);
  await page.getByText("No rack was captured in this time.").waitFor();
  await page.getByLabel("Rack to capture").fill("r2");
  await page.getByRole("button", { name: "Capture" }).click();
  await page.getByRole("alert").getByText('Did you mean "r1"?').waitFor();
  await page.getByLabel("Rack to capture").fill("r1");
  await page.getByRole("button", { name: "Capture" }).click();
  await page.getByText("Capturing rack r1").waitFor();
  await page.getByText("Sampled 2 of 3 hosts.").waitFor();
  await page.getByText(/absent1: missing/).waitFor();
  await page.getByText("mean <0.01, p90 0").waitFor();
  [, captureId] = /captures\/([\w-]+)/.exec(page.url());

  // The hosts burst from 10 to 13 ms: two pixels of the whole window, which must still be orange.
  await until(async () => {
    const [red, , blue] = await pixel(page, 11.5 / 2000);
    expect(red - blue).toBeGreaterThan(100);
  });
  const box = await page.locator("canvas.rows").boundingBox();
  const x = (share) => box.x + 132 + share * (box.width - 144);
  await page.mouse.move(x(0), box.y + 14);
  await page.mouse.down();
  await page.mouse.move(x(0.025), box.y + 14, { steps: 3 });
  await page.mouse.up();
  await until(async () => expect(await shown(page)).toMatch(/^[0-2] ms to (4[7-9]|5[0-3]) ms$/));
  await page.mouse.click(x(11.5 / 50), box.y + 14);
  await panel(page).getByText("Burst on a at 10 ms").waitFor();
  await until(async () =>
    expect(await panel(page).textContent()).toMatch(/lossy.*3 ms.*360 KB.*2 ports.*slurm:7100%.*b at 10 ms/),
  );
  await page.getByRole("img", { name: "Traffic of a" }).locator("canvas").waitFor();
  await page.getByLabel("Colour by").selectOption("task");
  await until(() => expect(page.url()).toMatch(/colour=task.*burst=10/));

  const before = await shown(page);
  await page.reload();
  await panel(page).getByText("Burst on a at 10 ms").waitFor();
  expect(await shown(page)).toBe(before);
  await until(async () => expect(await pixel(page, 11.5 / 50)).toEqual([0xd5, 0x5e, 0, 255]));
});

test("the keyboard alone zooms and walks the bursts, and the theme follows the system", async () => {
  const page = await open(`${url}/#/captures/${captureId}`, { colorScheme: "dark" });
  await page.getByRole("button", { name: "Reset zoom" }).focus();
  for (const key of ["Tab", "n", "n", "+"]) await page.keyboard.press(key);
  await panel(page).getByText("Burst on b at 10 ms").waitFor();
  await until(async () => expect(await shown(page)).toBe("5 ms to 1,005 ms"));
  const brightness = async () => (await pixel(page, 0.9))[0];
  expect(await brightness()).toBeLessThan(50);
  await page.getByLabel("Theme").selectOption("light");
  await until(async () => expect(await brightness()).toBe(255));
});

test("the fleet shows a sweep and ranks racks, and leads to their captures", async () => {
  await rig.run("sweep", "start", "--buckets", "50");
  const page = await open(`${url}/#/fleet?rank=loss`);
  await page.getByText("2 of 2 racks").waitFor();
  const racks = page.getByRole("region", { name: "Racks" }).locator("td:first-child a");
  await until(async () => expect(await racks.allTextContents()).toEqual(["r1", SHOWN]));
  await racks.first().click();
  await until(async () => expect(await page.getByRole("link", { name: /UTC$/ }).count()).toBe(2));
  await page.getByRole("link", { name: "Links" }).click();
  await page.getByText("No links are configured.").waitFor();
  await page.goto(`${url}/#/captures/none`);
  await page.getByRole("alert").getByText("There is no capture none.").waitFor();
});

test("a capture that sampled nothing does not read as one with no bursts", async () => {
  await rig.addHost("c", "r4", { holding: true });
  const { captureId } = await rig.client.requestCapture({ rack: "r4", buckets: 50 });
  const page = await open(`${url}/#/captures/${captureId}`);
  const refusal = { type: "refused", host: "c", captureId, reasonCode: "duty-cycle", reason: "It has sampled enough." };
  await until(async () => {
    rig.bus.publish(SUBJECTS.fromAgent("c"), encodeJson(refusal));
    expect(await page.locator("main").textContent()).toContain("Nothing was sampled");
  });
  await page.goto(`${url}/#/captures?rack=r4`);
  await until(async () =>
    expect((await page.locator("td").allTextContents()).slice(2, 7)).toEqual(["failed", "1 ms", "0 of 1", "–", "–"]),
  );
  await page.getByRole("link", { name: "Fleet" }).click();
  await page.getByRole("region", { name: "Not sampled" }).getByRole("link", { name: "r4" }).waitFor();
});

test("a link that was down is named, and its silence is not green", async () => {
  const [samples, file] = ["down.rss", "down.html"].map((name) => join(rig.folder, name));
  writeFileSync(samples, encodeSampleSet(host("dark", { ingress: Array(50).fill(0), port: { linkDown: true } })));
  expect((await rig.run("export", samples, "--out", file)).status).toBe(0);
  const page = await open(`file://${file}`);
  await page.getByText("dark/eth0: the link was down").waitFor();
  expect(await page.getByRole("heading", { level: 1 }).textContent()).toMatch(
    /^1 port had no link.* in what was seen\.$/,
  );
  expect(await page.locator(".verdict").getAttribute("data-tone")).toBe("warning");
});

rdmaCases(open, () => rig.folder);
switchCases(open, () => rig.folder);

test("an open partial report offers its next revision", async () => {
  const late = await rig.addHost("late", "r9", { holding: true });
  const { captureId } = await rig.client.capture({ rack: "r9", buckets: 50 });
  expect((await rig.client.captures({ rack: "r9" }))[0]).toMatchObject({ status: "failed", bursts: null });
  const page = await open(`${url}/#/captures/${captureId}`, { prepare: (tab) => tab.clock.install() });
  await page.getByText("Sampled 0 of 1 host.").waitFor();
  late.deliver(late.held[0]);
  await until(async () => expect((await rig.client.report(captureId)).revision).toBe(2));
  await page.clock.fastForward(5000);
  await page.getByRole("button", { name: "Show revision 2" }).click();
  await page.getByText("Sampled 1 of 1 host.").waitFor();
});

test("names stay text, in the page and in an exported file that needs nothing else", async () => {
  const { captureId } = await rig.client.capture({ rack: HOSTILE, buckets: 50 });
  const file = join(rig.folder, "report.html");
  expect((await rig.run("export", captureId, "--format", "html", "--out", file)).status).toBe(0);
  for (const address of [`${url}/#/captures/${captureId}`, `file://${file}`]) {
    const page = await open(address);
    await page.locator(".heatmap").press("n");
    await panel(page).getByText(`Burst on ${SHOWN} at 10 ms`).waitFor();
    await page.getByRole("region", { name: "Tasks", exact: true }).getByText(SHOWN).waitFor();
    expect(await page.locator("img").count()).toBe(0);
    // A file has no other page to lead to.
    expect((await page.getByRole("link").count()) > 0).toBe(address.startsWith("http"));
  }
});

test("a link's users are stacked and listed as text, and a drag narrows the figures", async () => {
  const snmpd = await startSnmpd(() => ["rocommunity secret 127.0.0.1"]);
  onTestFinished(snmpd.remove);
  const snmp = JSON.stringify({ address: snmpd.address, interface: "lo", community: snmpd.secret("secret") });
  rig.configure(`sites: { chi: 10.1.0.0/16, nyc: 10.2.0.0/16, lon: 10.3.0.0/16 }
links: { hub: { from: nyc, to: [chi, lon], speed: 100G, poll: 1s, snmp: ${snmp} } }`);
  await until(async () => expect(await (await fetch(`${url}/api/v1/links`)).json()).toHaveLength(1));
  const named = [HOSTILE, `<b>${HOSTILE}`, "user:1", "egress", 30e6];
  await deliver(rig.bus, [
    period("nyc1", 0, [named, ["ada", "rsync", "slurm:7", "egress", 10e6]]),
    period("nyc1", 10, [named]),
  ]);

  const page = await open(`${url}/#/links?since=${at(0)}&until=${at(20)}`);
  const rows = page.getByRole("region", { name: "Largest users, nyc → chi, lon" }).locator("tbody tr");
  const cells = () => rows.evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
  await until(async () =>
    expect(await cells()).toEqual([
      [SHOWN, "nyc → chi", "60 MB", "24 Mbit/s", "86%"],
      ["ada", "nyc → chi", "10 MB", "4 Mbit/s", "14%"],
    ]),
  );
  await page.getByText("The router has no readings for this time").waitFor();
  expect(await page.getByLabel("To", { exact: true }).inputValue()).toMatch(/:20 UTC$/);

  // The link is nearly idle, and still the stacks fill the plot: 24 Mbit/s, and 8 on top in the first half.
  const plot = page.getByRole("img", { name: "Usage, nyc → chi, lon" });
  await plot.getByText(SHOWN).waitFor();
  const colourAt = (x, y) =>
    plot.evaluate(
      (element, [across, down]) => {
        const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = element.querySelector(".u-over");
        const place = [offsetLeft + across * offsetWidth, offsetTop + down * offsetHeight];
        return [
          ...element
            .querySelector("canvas")
            .getContext("2d")
            .getImageData(...place, 1, 1).data,
        ];
      },
      [x, y],
    );
  await until(async () => expect(await colourAt(0.23, 0.6)).toEqual([0xd5, 0x5e, 0, 255]));
  expect(await colourAt(0.23, 0.2)).toEqual([0, 0x72, 0xb2, 255]);
  expect(await colourAt(0.73, 0.2)).not.toEqual([0, 0x72, 0xb2, 255]);

  await page.getByLabel("Group by").selectOption("program");
  await plot.getByText(`<b>${SHOWN}`).waitFor();
  expect(await page.locator("img, b").count()).toBe(0);
  await until(async () => {
    const { x, y, width } = await plot.locator(".u-over").boundingBox();
    await page.mouse.move(x + 0.6 * width, y + 20);
    await page.mouse.down();
    await page.mouse.move(x + 0.9 * width, y + 20, { steps: 3 });
    await page.mouse.up();
    expect(page.url()).not.toContain(encodeURIComponent(at(0)));
  });
  await until(async () => expect((await cells()).map((row) => row[2])).toEqual(["30 MB"]));

  await page.goto(`${url}/#/links?link=hbu`);
  await page.getByRole("alert").getByText("hbu").waitFor();
});

describe("with a larger fleet", () => {
  const shared = {};
  beforeAll(async () => {
    rig.configure("racks: {thin: {hosts: 'thin[1-16]'}}\nrecorder: {racks: small1}");
    await until(async () => expect(await rig.client.hosts("thin")).toHaveLength(16));
    Object.assign(shared, { rig, url, bigId: await addFleet(rig) });
  });
  fleetCases(open, shared);
  captureCases(open, shared);
  linksCases(open, shared);
});

test("it asks for the token, and tells NATS's absence from the coordinator's", async () => {
  writeFileSync(join(rig.folder, "token"), "a-token-of-some-length");
  await rig.coordinator.stop();
  await rig.startCoordinator("--token-file", join(rig.folder, "token"));
  const page = await open(`${await rig.httpUrl()}/#/captures`);
  const signIn = async (token) => {
    await page.locator("[type=password]:focus").waitFor();
    await page.keyboard.type(token);
    await page.keyboard.press("Enter");
  };
  await signIn("wrong");
  await page.getByText("That token was refused").waitFor();
  await signIn("a-token-of-some-length");
  await page.getByRole("link", { name: /UTC$/ }).first().waitFor();
  await rig.server.stop();
  await page.getByRole("alert").getByText("The connection to NATS is lost").waitFor();
  await rig.coordinator.stop("SIGKILL");
  await page.getByRole("alert").getByText("The coordinator does not answer.").waitFor();
});
