import { expect, test } from "vitest";
import { KernelError } from "../../bpf/types.ts";
import { guestsCheck } from "./guests.ts";

const name = (owners) => owners.map(({ cgroupId }) => ({ task: `machine:m${cgroupId}` }));
const tap = (n, more = {}) => ({ name: `vnet${n}`, holder: { cgroupId: BigInt(n), uid: 0 }, refusal: null, ...more });

test("a host with no tap in use hears nothing of guests", () => {
  expect(guestsCheck([], name)).toEqual([]);
});

test("each tap is listed once: as refused, as charged to its machine, or as having no holder", () => {
  const refusal = new KernelError("attach-failed", "vnet0 has an ingress qdisc.", "Move its filters.");
  const taps = [tap(0, { refusal }), tap(1, { holder: null }), ...[2, 3, 4, 5, 6, 7, 8].map((n) => tap(n))];
  expect(guestsCheck(taps, name)).toMatchObject([
    { status: "warn", message: expect.stringMatching(/of vnet0 is unattributed.*qdisc/), remedy: "Move its filters." },
    { status: "ok", message: expect.stringMatching(/7 taps.*: vnet2 to machine:m2, .*machine:m6 and 2 more\.$/) },
    { status: "warn", message: expect.stringContaining("hold vnet1."), remedy: expect.stringContaining("machined") },
  ]);
});
