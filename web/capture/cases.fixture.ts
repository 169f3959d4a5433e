// The view of one capture, on the rack of 92 hosts. page.test.ts runs these.
import { expect, test } from "vitest";
import { until } from "../../testing/rack.fixture.ts";
import { CULPRIT, HOSTS, hostName } from "../fleet.fixture.ts";
import { cellsOf } from "../page.fixture.ts";

const LAPTOP = { viewport: { width: 1366, height: 680 } };

/** The box of a host's row, where rows are in name order and all fit. */
async function rowBox(page, index) {
  const box = await page.locator("canvas.rows").boundingBox();
  return { ...box, y: box.y + (box.height / 92) * (index - 1), height: box.height / 92 };
}

/** The pixels of a row, from the end of the labels on. */
const pixelsOf = (page, index) =>
  page.locator("canvas.rows").evaluate((canvas, row) => {
    const height = canvas.height / 92;
    return canvas
      .getContext("2d")
      .getImageData(120, row * height, 300, height)
      .data.join();
  }, index - 1);

/** Where on the screen the selected row's outline is, in the accent colour. */
const outlineY = (page) =>
  page.locator("canvas.rows").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(140, 0, 1, canvas.height);
    const y = Array.from({ length: canvas.height }).findIndex(
      (_, i) => data.slice(i * 4, i * 4 + 3).join() === "11,98,181",
    );
    return y < 0 ? null : canvas.getBoundingClientRect().top + y;
  });

export function captureCases(open, shared) {
  const openBig = (query = "", options = {}) => open(`${shared.url}/#/captures/${shared.bigId}${query}`, options);

  test("a rack of 92 says what was not seen, and marks each such row apart from an idle one", async () => {
    const page = await openBig("?size=all&order=name");
    expect(await page.getByRole("heading", { level: 1 }).textContent()).toMatch(
      /^Only 91 of 92 hosts were sampled and 1 port had no link for some or all of the window\. Incast/,
    );
    const { idle, dead, dark, adrift, crowded } = HOSTS;
    const rows = await Promise.all([idle, dead, dark, adrift].map((index) => pixelsOf(page, index)));
    expect(new Set(rows).size).toBe(4);
    expect(await page.locator(".legend").textContent()).toMatch(/not sampled.*link down.*no clock bound/);

    const hover = async (index) => {
      const { x, y, height } = await rowBox(page, index);
      await page.mouse.move(x + 400, y + height / 2);
    };
    await hover(dead);
    await page.locator(".tip").getByText("not sampled: It has sampled enough.").waitFor();
    // It has no colour of its own, and still has its name.
    await hover(crowded);
    await page.locator(".tip").getByText("Mostly the-smallest-task").waitFor();

    await page.getByText("Evidence: confirmed").click();
    const evidence = await page.locator("details .facts").innerText();
    expect(evidence).toMatch(/Most flows at once\s+40.*Received in bursts\s+2\.83 MB/s);
    expect(evidence).not.toMatch(/[a-z][A-Z]/);
    const links = page.getByRole("link", { name: CULPRIT, exact: true });
    const leads = new Set(await links.evaluateAll((all) => all.map((link) => link.hash)));
    // As culprit and as victim in both the verdict and the finding, and in the tasks' two columns.
    expect([await links.count(), ...leads]).toEqual([6, `#/workload?name=${encodeURIComponent(CULPRIT)}`]);
  });

  test("the first load has no series, and bursts are ranked by loss and can all be opened", async () => {
    const asked = [];
    const drawn = [];
    const prepare = async (page) => {
      page.on("request", (request) => asked.push(...(/parts\/\w+/.exec(request.url()) ?? [])));
      // A report that was slow to come is not left dimmed.
      await page.clock.install();
      await page.route("**/parts/picture", async (route) => {
        await page.clock.fastForward(5000);
        await page.getByText("Still waiting for the coordinator.").waitFor();
        await route.continue();
      });
      await page.exposeFunction("onText", (text) => drawn.push(text));
      await page.addInitScript(() => {
        const { fillText } = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
          window.onText(text);
          fillText.call(this, text, ...rest);
        };
      });
    };
    const page = await openBig("?order=name", { prepare });
    const bursts = page.getByRole("complementary").getByRole("listitem");
    expect(await bursts.first().textContent()).toBe("ip-10-0-12-80… at 1,220 ms96 KB, 100 lost");
    expect(await page.locator(".stale").count()).toBe(0);
    expect(asked.filter((part) => part !== "parts/revision")).toEqual(["parts/picture"]);
    await until(() => expect(drawn).toEqual(expect.arrayContaining(["ip-10-0-12-21…", "ip-10-0-12-32…"])));
    await page.getByRole("button", { name: "Show 12 others" }).click();
    expect(await bursts.count()).toBe(20);
    await bursts.last().getByRole("button").click();
    await until(async () =>
      expect(await cellsOf(page, "The burst's senders")).toEqual([
        ["10.9.0.1", "75%"],
        ["10.9.0.2", "25%"],
      ]),
    );
  });

  test("on a laptop, what a URL or a key selects is in sight", async () => {
    const page = await openBig(`?order=name&from=0&to=100&host=${hostName(HOSTS.aggregator)}&burst=1220`, LAPTOP);
    const inSight = (...locators) =>
      until(async () => {
        const y = await outlineY(page);
        expect(y > 0 && y < 670, `the row is at ${y}`).toBe(true);
        for (const locator of locators) {
          const box = await locator.boundingBox();
          expect([box.y >= 0, box.y + box.height <= 680], `${locator}: ${JSON.stringify(box)}`).toEqual([true, true]);
        }
      });
    const plot = page.getByRole("img", { name: /^Traffic of/ });
    await inSight(plot, page.getByRole("region", { name: "The burst's senders" }));
    expect(await page.getByLabel("Time shown").textContent()).toBe("1,172 ms to 1,272 ms");
    await page.getByLabel("Order").selectOption("bursts");
    await until(() => expect(page.url()).toContain("order=bursts"));
    await inSight(plot);
    await page
      .getByRole("region", { name: "Hosts" })
      .getByRole("button", { name: hostName(60) })
      .click();
    await inSight(page.getByRole("img", { name: `Traffic of ${hostName(60)}` }));
  });

  test("the form refuses a blank rack and a bad time in words, starts one capture on a double click, and looks back", async () => {
    const page = await open(`${shared.url}/#/links`);
    const [rack, start] = ["Rack to capture", "Start"].map((name) => page.getByLabel(name, { exact: true }));
    const button = page.getByRole("button", { name: "Capture" });
    await rack.fill("  ");
    await button.click();
    await page.getByRole("alert").getByText("Name a rack to capture.").waitFor();
    await rack.fill("small0");
    await start.fill("soon");
    await button.click();
    expect(await start.evaluate((box) => box.validationMessage)).toContain('"soon" is not a time.');

    // This rack does not record, which the coordinator says.
    await start.fill("30s ago");
    const [request] = await Promise.all([page.waitForRequest((one) => one.method() === "POST"), start.press("Enter")]);
    expect(Date.now() - request.postDataJSON().startUs / 1000).toBeGreaterThanOrEqual(30_000);
    await page
      .getByRole("alert")
      .getByText(/^The start is .* in the past/)
      .waitFor();

    await start.fill("");
    await page.getByLabel("Buckets").selectOption("100");
    const answers = [];
    page.on("response", (one) => one.request().method() === "POST" && answers.push(one.json()));
    await button.dblclick({ delay: 60 });
    await until(() => expect(answers).toHaveLength(2));
    expect(new Set((await Promise.all(answers)).map(({ captureId }) => captureId)).size).toBe(1);

    await rack.fill("small1");
    await start.fill("10 min ago");
    await page.getByLabel("Buckets").selectOption("1000");
    await button.click();
    await page.getByText("Read back from the recorder, on request.").waitFor();
    const [past] = await shared.rig.client.captures({ rack: "small1", untilUs: (Date.now() - 599_000) * 1000 });
    expect([page.url().includes(past.captureId), Math.round((Date.now() - Date.parse(past.start)) / 600_000)]).toEqual([
      true,
      1,
    ]);
  });
}
