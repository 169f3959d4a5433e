// RDMA ports in a capture. page.test.ts runs this.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { renderPage } from "../../formats/html.ts";
import { busyRdmaPort, rdmaPort, steps } from "../../testing/rdma.fixture.ts";
import { host, reportOf, wave } from "../../testing/sets.fixture.ts";
import { cellsOf } from "../page.fixture.ts";

export function rdmaCases(open, folder) {
  test("RDMA ports have rows of their own, where idle, busy and unread all differ", async () => {
    const packets = rdmaPort({ ingressPackets: steps(1e6, [0, 9000]) }, { device: "rxe0/1", candidates: null });
    const file = join(folder(), "rdma.html");
    writeFileSync(file, renderPage(reportOf([host("gpu1", { ingress: wave(2000), rdma: [busyRdmaPort(), packets] })])));
    const page = await open(`file://${file}`);
    const canvas = page.locator("canvas.rows");
    const { x, y, width, height } = await canvas.boundingBox();
    const across = (ms) => 132 + ((width - 144) * ms) / 2000;
    const looks = [];
    for (const [row, ms, words] of [
      [1, 250, "RDMA: about 0% of line rate"],
      [1, 750, "RDMA: about 80% of line rate, read every 100 ms"],
      [1, 1750, "RDMA: not read"],
      [2, 1500, "RDMA: an unknown share"],
    ]) {
      const at = [across(ms), (height / 3) * (row + 0.5)];
      await page.mouse.move(x + at[0], y + at[1]);
      await page.locator(".tip").getByText(words).waitFor();
      looks.push(
        await canvas.evaluate(
          (one, from) =>
            one
              .getContext("2d")
              .getImageData(...from, 8, 1)
              .data.join(),
          at,
        ),
      );
    }
    expect(new Set(looks).size).toBe(4);
    expect(await cellsOf(page, "Hosts")).toHaveLength(1);
    expect((await cellsOf(page, "RDMA ports")).map((cells) => cells.join("|"))).toEqual([
      "gpu1|mlx5_0/1|busy|100 Gbit/s|≥ 5 GB|0 B|80%|100 ms|120 congestion marks|slurm:7",
      expect.stringMatching(/^gpu1\|rxe0\/1\|busy\|.*9,000 packets.*\|unknown$/),
    ]);
  });
}
