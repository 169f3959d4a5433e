import { expect, test } from "vitest";
import { z } from "zod";
import { checkJson, quick } from "./json.ts";

test("a schema that is used often is compiled, and gives the same values and errors", () => {
  const schema = z.object({ name: z.string().trim().min(1), count: z.int().default(3) });
  for (let uses = 0; uses < 100; uses++) {
    expect(checkJson(schema, { extra: 1, name: " a " })).toStrictEqual({ name: "a", count: 3 });
    expect(() => checkJson(schema, { name: "a", count: 0.5 })).toThrow(/count: .*expected int/);
  }
  expect(quick(schema)).not.toBe(schema);
});
