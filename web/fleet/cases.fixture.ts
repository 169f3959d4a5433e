// The views of the fleet and of its captures. page.test.ts runs these.
import { expect, test } from "vitest";
import { until } from "../../testing/rack.fixture.ts";
import { CULPRIT, SMALL_RACKS } from "../fleet.fixture.ts";
import { cellsOf } from "../page.fixture.ts";

export function fleetCases(open, shared) {
  const rowOf = (page, table, name) =>
    page
      .getByRole("region", { name: table, exact: true })
      .locator("tr", { has: page.getByRole("link", { name, exact: true }) });

  test("the worst rack names its culprit, whose page and worst burst are a click away", async () => {
    const page = await open(`${shared.url}/#/fleet?since=1h`);
    const big = page.getByRole("region", { name: "Racks" }).locator("tbody tr").first();
    expect(await big.textContent()).toMatch(
      /^bigslurm:ada\/aggregateblamed in 1 capture, at worst for incast≥195.*90 of 92, 1 link down/,
    );
    expect(await big.getByRole("link", { name: CULPRIT }).evaluate((link) => link.hash)).toBe(
      `#/workload?since=1h&name=${encodeURIComponent(CULPRIT)}`,
    );
    const [[workload, , evidence]] = await cellsOf(page, "Workloads");
    expect([workload, evidence]).toEqual([CULPRIT, "incast in big"]);
    await big.getByRole("link", { name: CULPRIT }).click();
    await page.getByRole("heading", { name: CULPRIT }).first().waitFor();
    await page.getByText("Incast: up to 40 flows").first().waitFor();
    await page.goBack();
    await big.getByRole("link", { name: "worst burst" }).click();
    await page.getByText(/^Burst on ip-10-0-12-80.* at 1,220 ms/).waitFor();
    await page.getByRole("region", { name: "The burst's senders" }).getByText("10.9.0.1").waitFor();
  });

  test("a rack that was hardly sampled, or not at all, says so, and a cancelled sweep counts what it captured", async () => {
    const plan = { racks: ["small*"], concurrency: 1, grid: { buckets: 20 } };
    const { sweepId } = await shared.rig.client.control("startSweep", { plan });
    await shared.rig.client.control("cancelSweep", { sweepId });
    const page = await open(`${shared.url}/#/fleet?rank=contention`);
    await rowOf(page, "Racks", "thin").getByRole("link", { name: "2 of 16" }).waitFor();
    // It is named above the table too, which in a large fleet would not reach it.
    const named = await page.locator("ul.notice a").allTextContents();
    expect([named[0], named.at(-1)]).toEqual(["thin (2 of 16)", "big (90 of 92, 1 link down, 1 untimed)"]);
    const { complete } = await until(async () => {
      const sweep = (await shared.rig.client.state("sweeps", {})).at(-1);
      expect(sweep.status).toBe("cancelled");
      return sweep;
    });
    await page.getByText(`${complete} of ${SMALL_RACKS} racks, ${SMALL_RACKS - complete} skipped`).waitFor();
    const shy = rowOf(page, "Not sampled", "shy");
    expect(await shy.textContent()).toContain("It has sampled enough.");
    await shy.getByRole("link").last().click();
    await page.getByText("Nothing was sampled").waitFor();
  });

  test("captures are paged and filtered with the keyboard, and a rack's link and Back keep the reader's place", async () => {
    const page = await open(`${shared.url}/#/captures?since=1h`);
    const ids = () =>
      page
        .getByRole("link", { name: /UTC$/ })
        .evaluateAll((links) => links.map(({ hash }) => /s\/([\w-]+)/.exec(hash)[1]));
    const all = (await shared.rig.client.captures()).map(({ captureId }) => captureId);
    await until(async () => expect(await ids()).toEqual(all.slice(0, 100)));

    const far = page.getByRole("link", { name: /UTC$/ }).nth(70);
    await far.scrollIntoViewIfNeeded();
    const top = await page.evaluate(() => scrollY);
    await far.click();
    await page.locator(".verdict").waitFor();
    await page.goBack();
    await far.waitFor();
    expect([top > 1000, await page.evaluate(() => scrollY)]).toEqual([true, top]);
    await page.getByRole("link", { name: "Older" }).click();
    await until(async () => expect(await ids()).toEqual(all.slice(100)));

    const type = async (name, text) => {
      await page.getByLabel(name, { exact: true }).fill(text);
      await page.keyboard.press("Enter");
    };
    await type("Workload", CULPRIT);
    await until(async () => expect(await ids()).toEqual([shared.bigId]));
    await type("To", "2001-01-01 00:00");
    expect(await page.getByLabel("To", { exact: true }).evaluate((box) => box.validationMessage)).toContain(
      "after the start",
    );
    await type("To", "30m ago");
    await page.getByText("No captures match.").waitFor();
    await type("To", "2100-01-01 00:00");
    await page.getByRole("link", { name: "big", exact: true }).click();
    const params = () => Object.fromEntries(new URLSearchParams(page.url().split("?")[1]));
    const kept = { since: "1h", until: "2100-01-01T00:00Z", workload: CULPRIT, rack: "big" };
    expect(params()).toEqual(kept);
    await until(async () => expect(await page.getByLabel("Rack", { exact: true }).inputValue()).toBe("big"));
    await type("Rack", "thin");
    await page.getByText("No captures match.").waitFor();

    await page.goto(`${shared.url}/#/fleet?${new URLSearchParams({ ...kept, rack: "" })}`);
    await rowOf(page, "Racks", "big").getByRole("link", { name: "big" }).click();
    expect(params()).toEqual(kept);
  });

  test("a table with the keyboard in it is still updated, and a hung coordinator's data is dimmed and dated", async () => {
    const page = await open(`${shared.url}/#/captures?rack=small7`, { prepare: (tab) => tab.clock.install() });
    const links = page.getByRole("link", { name: /UTC$/ });
    await page.getByRole("region", { name: "Captures" }).focus();
    await page.keyboard.press("Tab");
    const focused = () => page.evaluate(() => document.activeElement.hash);
    const [before, count] = [await focused(), await links.count()];
    await shared.rig.client.capture({ rack: "small7", buckets: 20 });
    await page.clock.fastForward(3000);
    await until(async () => expect(await links.count()).toBe(count + 1));
    expect([before, await focused()]).toEqual([expect.stringContaining("captures/"), before]);

    const opacity = () => page.locator(".live").evaluate((region) => Number(getComputedStyle(region).opacity));
    const passUntil = (locator) =>
      until(async () => {
        await page.clock.fastForward(4000);
        expect(await locator.count()).toBe(1);
      });
    void shared.rig.coordinator.stop("SIGSTOP");
    try {
      await passUntil(
        page.getByText(/^Still waiting for the coordinator\. What is dimmed is not current: it is from .* UTC\.$/),
      );
      expect(await opacity()).toBeLessThan(0.5);
      await passUntil(page.getByRole("alert").getByText("The coordinator gave no answer in 35 s."));
      expect(await page.locator(".age").textContent()).toMatch(/^Updated ([3-9]\d s|[\d.]+ min) ago$/);
    } finally {
      void shared.rig.coordinator.stop("SIGCONT");
    }
    await page.clock.fastForward(2000);
    await until(async () => expect([await opacity(), await page.getByRole("alert").count()]).toEqual([1, 0]));
  });
}
