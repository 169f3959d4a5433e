// One capture as several stretches of time, so that it shows how much its own rates vary.
import type { Picture } from "../../events/reports/picture.ts";
import { lengthUs } from "../../events/samples/window.ts";
import { sumBy } from "../arrays.ts";
import type { Stretch } from "./change.ts";
import { type Stretches, Tally } from "./tally.ts";

const MAX_SLICES = 10;
/** Shorter slices would count one spell of loss or contention several times. */
const MIN_SLICE_US = 100_000;

export function tallyCapture(picture: Picture): Tally {
  const { report } = picture;
  const tally = new Tally(report.rack, report.captureId);
  tally.add(report, report.samplesExpired ? undefined : slicesOf(picture));
  return tally;
}

function slicesOf({ report, rows }: Picture): Stretches {
  const count = Math.max(1, Math.min(MAX_SLICES, Math.floor(lengthUs(report) / MIN_SLICE_US)));
  const seconds = lengthUs(report) / 1e6 / count;
  const slices = (): Stretch[] => Array.from({ length: count }, () => ({ amount: 0, seconds }));
  const [loss, contention] = [slices(), slices()];
  const add = (to: Stretch[], bucket: number, amount: number): void => {
    (to[Math.floor((bucket * count) / report.buckets)] as Stretch).amount += amount;
  };
  for (const [bucket, ports] of (report.contention.series ?? []).entries())
    add(contention, bucket, (ports * report.intervalUs) / 1e6);
  for (const [index, { bursts, lossBuckets }] of rows.entries()) {
    for (const burst of bursts) add(loss, burst.startBucket, burst.lostPackets ?? 0);
    // Outside bursts a picture says when packets were lost, and not how many each time.
    const rest = (report.ports[index]?.loss?.packets ?? 0) - sumBy(bursts, (burst) => burst.lostPackets ?? 0);
    if (rest <= 0) continue;
    const quiet = lossBuckets.filter((at) =>
      bursts.every(({ startBucket, lengthBuckets }) => at < startBucket || at >= startBucket + lengthBuckets),
    );
    for (const bucket of quiet) add(loss, bucket, rest / quiet.length);
  }
  return { loss, contention };
}
