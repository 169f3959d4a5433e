import { expect, test } from "vitest";
import { checkMemory } from "./memory.ts";

test("the shipped limit holds the largest window on 384 CPUs with a bond, and refuses it on 1,024", () => {
  const check = (cpus, buckets) => () => checkMemory({ ports: 2, buckets, cpus }, 400 * 2 ** 20);
  expect(check(384, 10_000)).not.toThrow();
  expect(check(1024, 10_000)).toThrow("A window of 10000 buckets may need 454 MB on this host");
  expect(check(1024, 2000)).not.toThrow();
});
