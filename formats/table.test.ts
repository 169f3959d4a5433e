import { expect, test } from "vitest";
import { renderTable } from "./table.ts";

test("columns line up for any script, numbers go right, and null is a dash", () => {
  const rows = [
    ["東京", 5, null],
    ["e\u0301a", 1200, "x"],
    ["🚀", 0, "y"],
  ];
  expect(renderTable(["HOST", "N", "NOTE"], rows).split("\n")).toEqual([
    "HOST     N  NOTE",
    "東京     5  -",
    "e\u0301a    1200  x",
    "🚀       0  y",
  ]);
});

test("control characters are spelled out, and a long name keeps both ends", () => {
  expect(renderTable(["A"], [["\x1b[2J\n"]])).toBe("A\n\\u001b[2J\\u000a");
  expect(renderTable([{ title: "A", maxWidth: 9 }], [["node-far-too-long-0042"]])).toBe("A\nnode…0042");
});
