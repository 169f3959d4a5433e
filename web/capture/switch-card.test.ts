import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { renderPage } from "../../formats/html.ts";
import { countingHost, every, wave } from "../../testing/sets.fixture.ts";
import { countedReport } from "../../testing/switch-counts.fixture.ts";
import { cellsOf, useBrowser } from "../page.fixture.ts";

const open = useBrowser();

test("the page puts the switch's counts beside the host's, with their span, and says why any are missing", async () => {
  const talk = { task: "web", address: "10.0.0.9", ingress: wave(2000, every(100, 20, 6)) };
  const sets = [
    countingHost("<i>a</i>", [{ ...talk, lost: wave(2000, [[22, 1, 60]]) }]),
    ...["quiet", "unread"].map((name) => countingHost(name, [{ ...talk, ingress: wave(2000, [], 100) }])),
  ];
  const report = countedReport(sets, {
    "<i>a</i>": { outDiscards: 1075, outErrors: null, outside: 1e6 },
    unread: { reason: "No answer." },
  });
  const folder = mkdtempSync(join(tmpdir(), "rackscope-page-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "report.html"), renderPage(report));

  const page = await open(`file://${folder}/report.html`);
  await page.getByText("1,075 discards towards hosts and 0 damaged frames from hosts, on 2 of 3 ports").waitFor();
  expect(await cellsOf(page, "At the switch")).toEqual([
    ["<i>a</i>", "Et-<i>a</i>", "60", "1,075", "–", "0", "0", "10 s", "75%"],
  ]);
  expect(await page.getByText("unread: no counts from the switch. No answer.").count()).toBe(1);
});
