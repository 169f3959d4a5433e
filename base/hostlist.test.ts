import { expect, test } from "vitest";
import { expandHostlist, nameMatcher } from "./hostlist.ts";

test.each([
  ["dev[0-2,9]", "dev0 dev1 dev2 dev9"],
  ["gpu[08-10],login1", "gpu08 gpu09 gpu10 login1"],
  ["r[1-2]n[1-2].lan", "r1n1.lan r1n2.lan r2n1.lan r2n2.lan"],
  ["a, b  c[1, 3]", "a b c1 c3"],
])("expands %s", (list, names) => expect(expandHostlist(list)).toEqual(names.split(" ")));

test.each(["n[1-", "n1]", "n[3-1]", "n[a-c]", "n[]", "n[1-99999999]", "a[1-200]b[1-200]"])("refuses %s", (list) =>
  expect(() => expandHostlist(list)).toThrow(/hostlist/),
);

test("patterns have wildcards and ranges, and nothing else", () => {
  const names = ["row-3-a", "row-30", "r01", "r17", "a.b", "axb", "机架"];
  expect(names.filter(nameMatcher(["row-3-*", "r[01-16]", "a.b", "机?"]))).toEqual(["row-3-a", "r01", "a.b", "机架"]);
  expect(nameMatcher([`${"*a".repeat(40)}b`])("a".repeat(200))).toBe(false);
});
