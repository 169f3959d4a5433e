// The switch's counts on the page. page.test.ts runs these.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { renderPage } from "../../formats/html.ts";
import { countingHost, every, wave } from "../../testing/sets.fixture.ts";
import { countedReport } from "../../testing/switch-counts.fixture.ts";
import { cellsOf } from "../page.fixture.ts";

export function switchCases(open, folder) {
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
    writeFileSync(join(folder(), "switch.html"), renderPage(report));

    const page = await open(`file://${folder()}/switch.html`);
    await page.getByText("1,075 discards towards hosts and 0 damaged frames from hosts, on 2 of 3 ports").waitFor();
    expect(await cellsOf(page, "At the switch")).toEqual([
      ["<i>a</i>", "Et-<i>a</i>", "60", "1,075", "–", "0", "0", "10 s", "75%"],
    ]);
    expect(await page.getByText("unread: no counts from the switch. No answer.").count()).toBe(1);
  });
}
