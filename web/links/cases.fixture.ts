// The view of the links between sites. page.test.ts runs these.
import { expect, test } from "vitest";
import { Config } from "../../config/config.ts";
import { packBatch } from "../../coordinator/wan/records.ts";
import { openWanStreams } from "../../coordinator/wan/store.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { until } from "../../testing/rack.fixture.ts";
import { at, atUs, deliver, period, SITES } from "../../testing/wan.fixture.ts";
import { cellsOf } from "../page.fixture.ts";

/** It is never polled, since its secret is not set. */
const UNPOLLED = "{ from: nyc, to: chi, snmp: { address: 127.0.0.1, interface: 1, community: { env: UNSET_SECRET } } }";
/** It has no place at which a line may break. */
const LONG = `/opt/${"a_long_folder".repeat(30)}`;

/** Ten seconds of a 50 Mbit/s link that was full. It must be in the stream before the coordinator starts. */
export async function addReading({ connection }) {
  const span = { startUs: atUs(100), endUs: atUs(110) };
  const readings = [{ link: "full", ...span, outBytes: 62.5e6, inBytes: 0, bitsPerSecond: 50e6, baseline: "null" }];
  const { records } = await openWanStreams(connection, Config.parse({}));
  await records.append(SUBJECTS.wanRecords, packBatch({ periods: [], claims: [], readings }, atUs(110)), {});
}

export function linksCases(open, shared) {
  const configure = async (links, names) => {
    shared.rig.configure(`${SITES}ledger: { racks: [r1] }\nlinks: { ${links} }`);
    await until(async () => expect((await shared.rig.client.wan("links", {})).map(({ name }) => name)).toEqual(names));
  };

  test("a user's many jobs are one row that opens, with the terminal's shares and warnings", async () => {
    await configure(`full: ${UNPOLLED}`, ["full"]);
    // 70 Mbit/s in all. Each of ada's jobs is smaller than any other user's one.
    const jobs = Array.from({ length: 200 }, (_, i) => ["ada", i ? "rsync" : LONG, `slurm:${i}`, "egress", 367_500]);
    const others = Array.from({ length: 14 }, (_, i) => [`user${i}`, "curl", `user:${i}`, "egress", 1e6]);
    await deliver(shared.rig.bus, [period("nyc7", 100, [...jobs, ...others])]);
    const record = { id: "1", user: "bo", bytes: 5, direction: "sent", peer: "10.1.0.5", start: at(100), end: at(110) };
    await shared.rig.client.sendTelemetry({ host: "nyc7", service: "mirror", records: [record] });

    const page = await open(`${shared.url}/#/links?since=${at(100)}&until=${at(110)}`, {
      prepare: (tab) => tab.clock.install(),
    });
    await until(async () =>
      expect((await cellsOf(page, "Largest users, nyc → chi"))[0]).toEqual(["ada", "73.5 MB", "58.8 Mbit/s", "84%"]),
    );
    expect(await page.locator(".tiles").first().innerText()).toMatch(/Attributed\s+87\.5 MB\s+100% has an owner/);
    const warnings = await page.locator("ul.notice").textContent();
    expect(warnings).toMatch(/"ledger\.racks" leaves them out.*Telemetry matched no traffic: "mirror" on nyc7/);

    await page.getByRole("button", { name: "Open ada" }).click();
    const within = page.getByRole("region", { name: "ada, nyc → chi" });
    await within.getByRole("link", { name: "slurm:0", exact: true }).waitFor();
    expect((await cellsOf(page, "ada, nyc → chi"))[0]).toEqual([LONG, "slurm:0", "368 KB", "294 kbit/s", "0.42%"]);
    const share = await within.getByRole("columnheader", { name: "Share" }).boundingBox();
    expect(share.x + share.width).toBeLessThan(1400);

    // New data comes in the middle of a slow drag.
    const { x, y, width, height } = await page.locator(".u-over").first().boundingBox();
    const moveTo = (across) => page.mouse.move(x + across * width, y + height / 2);
    await moveTo(0.25);
    await page.mouse.down();
    await moveTo(0.5);
    await deliver(shared.rig.bus, [period("nyc8", 100, [["late", "curl", "user:99", "egress", 1e6]])]);
    await until(async () =>
      expect((await shared.rig.client.wan("usage", { sinceUs: atUs(100), user: "late" })).rows).toHaveLength(1),
    );
    await Promise.all([
      page.waitForEvent("requestfinished", (request) => request.url().includes("user=ada")),
      page.clock.fastForward(10_000),
    ]);
    await page.clock.fastForward(4000);
    await page.getByText("Still waiting for the coordinator.").waitFor({ state: "detached" });
    await moveTo(0.75);
    await page.mouse.up();
    await until(() => {
      const { link, since, until: end } = Object.fromEntries(new URLSearchParams(page.url().split("?")[1]));
      expect([link, Date.parse(since), Date.parse(end)]).toEqual(["full", atUs(102) / 1000, atUs(108) / 1000]);
    });

    // As a row's own name, and in the plot's legend, the long name leaves the figures in view too.
    await page.goto(`${shared.url}/#/links?since=${at(100)}&until=${at(110)}&by=program`);
    const name = await page.getByRole("button", { name: `Open ${LONG}` }).boundingBox();
    const bytes = await page.getByRole("columnheader", { name: "Bytes" }).boundingBox();
    expect(name.x + name.width).toBeLessThanOrEqual(bytes.x);
    expect((await page.locator(".u-series", { hasText: LONG }).boundingBox()).width).toBeLessThan(500);
  });

  test("the URL names the link that the page chose, and the page stays on it when its choice would change", async () => {
    await configure(`full: ${UNPOLLED}`, ["full"]);
    const page = await open(`${shared.url}/#/links`, { prepare: (tab) => tab.clock.install() });
    await page.getByRole("region", { name: "Links" }).waitFor();
    expect(page.url()).toContain("link=full");
    await configure(`earlier: ${UNPOLLED}, full: ${UNPOLLED}`, ["earlier", "full"]);
    await page.clock.fastForward(10_000);
    await page.getByRole("link", { name: "earlier" }).waitFor();
    expect(await page.getByRole("region", { name: "Links" }).locator("strong").textContent()).toBe("full");
  });
}
