import { expect, test } from "vitest";
import { ServerBound } from "./server-bound.ts";

const tracking = { offsetUs: 5000, errorUs: 1500, driftPpm: 1, serverAddress: "10.0.0.2" };
const exchange = (offsetUs, errorUs) => ({ stratum: 2, reference: "0A000001", offsetUs, errorUs });

function rig(answers) {
  const asked = [];
  let nowS;
  const bound = new ServerBound(async () => answers[asked.push(nowS) - 1] ?? null);
  async function errorAt(atS, changes) {
    nowS = atS;
    return (await bound.of({ ...tracking, ...changes }, { monotonicNs: BigInt(atS * 1e9) }))?.errorUs;
  }
  return { asked, errorAt };
}

test("the best exchange stands, and ages, until a later one beats or contradicts it", async () => {
  const { errorAt } = rig([exchange(5100, 400), exchange(4990, 50), exchange(5500, 900), exchange(7000, 100)]);
  const errors = [];
  for (const atS of [0, 1, 2, 12, 66, 130]) errors.push(await errorAt(atS));
  expect(errors).toEqual([500, 501, 60, 70, 124, 2100]);
  expect(await errorAt(131, { serverAddress: "10.0.0.3" })).toBeUndefined();
});

test("a server is asked about once a minute, and a silent one far less", async () => {
  const [near, silent] = [rig(Array(9).fill(exchange(5000, 50))), rig([])];
  for (let atS = 0; atS < 200; atS++) await near.errorAt(atS);
  for (let atS = 0; atS < 2000; atS++) await silent.errorAt(atS);
  expect(near.asked).toEqual([0, 2, 66, 130, 194]);
  expect(silent.asked).toEqual([0, 2, 66, 1090]);
});

test("an exchange that a stall slowed leaves the bound no worse than chrony's own", async () => {
  expect(await rig([exchange(17_000, 12_000)]).errorAt(0)).toBe(1500);
});
