// `workload` and `compare` in the library, the API, the terminal and the page, which share one coordinator.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connect } from "../client/index.ts";
import { captureLosing, HOSTILE, startHistory, TRAIN } from "../testing/answers.fixture.ts";
import { cellsOf, useBrowser } from "./page.fixture.ts";

let rig;
let url;
let library;
const open = useBrowser();

beforeAll(async () => {
  rig = await startHistory();
  [url, library] = await Promise.all([rig.httpUrl(), connect({ server: rig.server.url })]);
});
afterAll(async () => {
  await library.close();
  await rig.stop();
});

async function ask(path, query) {
  const response = await fetch(`${url}/api/v1/${path}?${new URLSearchParams(query)}`);
  return { status: response.status, body: await response.json() };
}
const oneLine = (text) => text.replace(/\s+/g, " ");

describe("workload", () => {
  const HEADLINE = `In 14 captures of 2 racks, ${TRAIN} is blamed in 14. It lost 6,400 packets.`;

  test("adds up the last day: where it ran, what it lost and caused, its peers, advice and bytes between sites", async () => {
    const report = await library.workload(TRAIN, { limit: 2 });
    expect(report).toMatchObject({
      workload: null,
      tasks: ["slurm:7", "slurm:8"],
      totals: { captures: 14, picked: 1, seconds: 28, lostPackets: 6400, causedPackets: 7040, lossExact: true },
      racks: [
        { rack: "r1", captures: 13, hosts: 4, hostNames: ["h1", "h2", "h3", "h4"], lostPackets: 5600 },
        { rack: "r2", captures: 1, lostPackets: 800 },
      ],
      captures: [{ captureId: "after-5", lostPackets: 0 }, { captureId: "after-4" }],
      peers: [{ address: "10.9.0.1", lostPackets: 6400 }],
      victims: [
        { workload: "web", lostPackets: 560 },
        { workload: HOSTILE, lostPackets: 80 },
      ],
      findings: [
        { rack: "r1", captureId: "triggered", kind: "self-contention", remedy: { estimate: true } },
        { rack: "r2", captureId: "elsewhere" },
      ],
      // That for r2 has expired.
      advice: [{ avoidRacks: ["r1"] }],
      sites: [{ site: "nyc", otherSite: "chi", sentBytes: 6e6, receivedBytes: 6e5 }],
    });
    expect(report.totals.bursts).toEqual({ all: 560, contended: 560, lossy: 320 });
  });

  test("takes a task, a victim, any text and a time range", async () => {
    const of = async (name, more) => (await ask("workload", { name, ...more })).body;
    expect(await of("slurm:8")).toMatchObject({
      workload: TRAIN,
      totals: { captures: 1, lostPackets: 800, bursts: null },
      sites: [{ sentBytes: 1e6 }],
    });
    expect(await of(HOSTILE)).toMatchObject({
      totals: { captures: 1, blamed: 0, lostPackets: 80, causedPackets: null },
      findings: [{ culprit: TRAIN }],
      victims: [],
    });
    expect((await of(TRAIN, { since: "7d", until: "1d" })).captures).toMatchObject([{ captureId: "old" }]);
    expect(await of("TRAIN")).toMatchObject({ totals: { captures: 0, lostPackets: null }, similar: [TRAIN] });
    expect(await of("slurm:9")).toMatchObject({ totals: { captures: 0 }, sites: [{ sentBytes: 9e6 }] });
    expect(await of(" ")).toMatchObject({ code: "usage" });
    expect(await of(TRAIN, { since: "1h", until: "2h" })).toMatchObject({ code: "usage" });
  });

  test("says the same in the terminal and on the page, whose names lead on", async () => {
    const [{ stdout }, page] = await Promise.all([
      rig.run("workload", TRAIN),
      open(`${url}/#/workload?name=${encodeURIComponent(TRAIN)}`),
    ]);
    await page.getByRole("heading", { name: HEADLINE }).waitFor();
    const shown = oneLine(await page.locator("main").innerText());
    for (const words of [
      HEADLINE,
      "Place no more of it in r1",
      "Estimate: Either moving",
      "7,040 packets on the hosts",
    ]) {
      expect(oneLine(stdout)).toContain(words);
      expect(shown).toContain(words);
    }
    expect(stdout).not.toContain("\x1b");
    for (const title of ["Where it ran", "Captures", "Main peers", "Between sites"]) {
      const [first] = await cellsOf(page, title);
      expect(oneLine(stdout)).toContain(first.join(" ").replaceAll("–", "-"));
    }
    const worst = page.getByRole("link", { name: "That capture's worst burst" }).first();
    expect(await worst.getAttribute("href")).toBe("#/captures/triggered?burst=worst");
    await page
      .getByRole("region", { name: /^Others who lost/ })
      .getByRole("link", { name: /<img/ })
      .click();
    await page.getByRole("heading", { name: /no finding blames <img.* It lost 80 packets/ }).waitFor();
    await page.getByLabel("Task or workload").fill("train");
    await page.keyboard.press("Enter");
    await page.getByText("No capture in this time saw train").waitFor();
    await page.getByRole("link", { name: TRAIN }).click();
    await page.getByRole("heading", { name: HEADLINE }).waitFor();
  });

  test("is found from an old capture, and says first that it missed a host", async () => {
    const page = await open(`${url}/#/workload?name=slurm:6`);
    await page.getByRole("link", { name: "Look at the last 30 days" }).click();
    const headline = /^In 1 capture of 1 rack, which missed some hosts, .* It lost at least 800 packets/;
    await page.getByRole("heading", { name: headline }).waitFor();
    await page.goto(`${url}/#/captures?workload=slurm:6`);
    await page.getByRole("cell", { name: "≥880" }).waitFor();
    await page.getByRole("link", { name: TRAIN }).click();
    await page.getByRole("heading", { name: /^In 15 captures of 2 racks, 1 of which missed some hosts/ }).waitFor();
  });

  test("filters `captures` and `fleet`, which mark a lower bound", async () => {
    const [captures, fleet] = await Promise.all(
      ["captures", "fleet"].map((command) => rig.run(command, "--workload", "slurm:6")),
    );
    expect(captures.stdout).toMatch(/^CAPTURE .*\nold .* ≥880 .*\n$/);
    expect(fleet.stdout).toMatch(/\n1 capture from.*\nr1 +4 of 5 .* ≥880 /s);
  });
});

describe("compare", () => {
  const HEADLINE = "B is better: B lost no packets, and A lost 440 packets a second.";

  test("judges two time ranges without their triggered captures, alike in the terminal and on the page", async () => {
    const [{ stdout }, page] = await Promise.all([
      rig.run("compare", "--rack", "r1", "2h ago .. 1h ago", "1h.."),
      open(`${url}/#/compare?rack=r1`),
    ]);
    await page.getByLabel("A from").fill("2h ago");
    await page.getByLabel("A to").fill("1h");
    await page.getByLabel("B from").fill("1h");
    await page.getByRole("button", { name: "Compare" }).click();
    await page.getByRole("heading", { name: HEADLINE }).waitFor();
    await page.reload();
    await page.getByText("B leaves out 1 triggered").waitFor();
    const rows = [...(await cellsOf(page, "Rates")), ...(await cellsOf(page, "Workloads, A → B"))];
    expect(rows).toContainEqual(["Lost packets a second", "440", "0", "lower"]);
    expect(rows).toContainEqual(["Mean contention", "0.08", "0.08", "no different"]);
    expect(rows.find(([name]) => name === TRAIN)[1]).toBe("400 → 0");
    for (const words of [HEADLINE, ...rows.map((row) => row.join(" ").trim())])
      expect(oneLine(stdout)).toContain(words);
  });

  test("judges two captures by their samples, and cannot once those are gone", async () => {
    const [a, b] = await captureLosing(rig, 20, 0);
    expect(await library.compare({ a, b })).toMatchObject({
      verdict: "better",
      a: { captureId: a, lostPacketsPerSecond: 220 },
      caveats: expect.arrayContaining([expect.stringContaining("different racks")]),
    });
    const page = await open(`${url}/#/compare?a=before-0`);
    await page.getByLabel("Capture B").fill("after-0");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: /^Too little to tell: A .*samples are gone/ }).waitFor();
  });

  test.each([
    [{ a: "before-0", b: "before-0" }, 400, /same capture/],
    [{ a: "before-0", b: "nothing" }, 404, /no capture nothing/],
    [{ a: "before-0", b: "1h..now" }, 400, /cannot be compared/],
    [{ a: "2h..1h", b: "1h..now" }, 400, /need a rack/],
    [{ a: "2h..30m", b: "1h..now", rack: "r1" }, 400, /overlap/],
    [{ a: "1h..2h", b: "1h..now", rack: "r1" }, 400, /A does not end after/],
    [{ a: "2h..1h", b: "1h..now", rack: "r9" }, 404, /no capture of rack r9/],
    [{ a: "..1h", b: "1h..now", rack: "r1" }, 400, /not a time range/],
  ])("refuses %o", async (query, status, message) => {
    expect(await ask("compare", query)).toMatchObject({ status, body: { message: expect.stringMatching(message) } });
  });
});
