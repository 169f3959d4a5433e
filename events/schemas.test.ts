import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { PACKAGE_ROOT } from "../base/package.ts";
import { jsonSchemas } from "./schemas.ts";

const FOLDER = join(PACKAGE_ROOT, "schemas");
const committed = (name) => JSON.parse(readFileSync(join(FOLDER, `${name}.schema.json`), "utf8"));

test("schemas/ is current (`npm run schemas` makes it so)", () => {
  const schemas = jsonSchemas();
  expect(readdirSync(FOLDER).sort()).toEqual(schemas.map(({ name }) => `${name}.schema.json`).sort());
  for (const { name, schema } of schemas) expect(committed(name)).toEqual(schema);
});

test("a schema lets added fields pass, but not missing ones", () => {
  expect(JSON.stringify(jsonSchemas())).not.toContain('"additionalProperties":false');
  const advice = z.fromJSONSchema(committed("advice"));
  const known = { rack: "r1", hosts: ["a"], nodes: ["a"], asOf: "2027-01-01T00:00:00Z", spread: [] };
  expect(advice.safeParse({ ...known, later: 1 }).success).toBe(true);
  expect(advice.safeParse({ ...known, nodes: undefined }).success).toBe(false);
});
