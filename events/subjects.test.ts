import fc from "fast-check";
import { expect, test } from "vitest";
import { printable } from "../base/names.ts";
import { token } from "./subjects.ts";

const anyText = fc.string({ unit: "binary", minLength: 1 });

test("any name is one token of its own, with no wildcard", () => {
  expect(token("Node-1.example.com")).toBe("Node-1%2Eexample%2Ecom");
  const property = (name) => /^[\w%-]+$/.test(token(name)) && decodeURIComponent(token(name)) === name;
  fc.assert(fc.property(anyText, property), { seed: 1, examples: [["*"], [">"], ["a b.c"]] });
});

test("printable text has nothing that a terminal acts on", () => {
  expect(printable("a\x1b[2J\u202eb\x9b机")).toBe("a\\u001b[2J\\u202eb\\u009b机");
  fc.assert(
    fc.property(anyText, (text) => !/\p{Cc}/u.test(printable(text))),
    { seed: 1 },
  );
});
