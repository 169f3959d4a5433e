import { z } from "zod";
import { VERSION } from "../../base/package.ts";
import { Failure, type Route } from "./route.ts";

export function openApiDocument(routes: Route[], base: string): Record<string, unknown> {
  const paths: Record<string, Record<string, unknown>> = {};
  for (const route of routes) paths[route.path] = { ...paths[route.path], [route.method]: operation(route) };
  return {
    openapi: "3.1.0",
    info: { title: "rackscope", version: VERSION, description: "Later releases may add fields to any answer." },
    servers: [{ url: base }],
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
    // A server on loopback may have no token.
    security: [{ token: [] }, {}],
    paths,
  };
}

function operation({ id, summary, method, path, input, answers }: Route): Record<string, unknown> {
  const { properties = {} } = jsonSchema(input);
  const parameters = Object.entries(properties).map(([name, schema]) => {
    const inPath = path.includes(`{${name}}`);
    return { name, in: inPath ? "path" : "query", required: inPath, schema };
  });
  const all = { ...answers, default: { description: "The cause and the remedy", schema: Failure } };
  return {
    operationId: id,
    summary,
    ...(method === "get" ? { parameters } : { requestBody: { required: true, content: content(input) } }),
    responses: Object.fromEntries(
      Object.entries(all).map(([status, { description, schema }]) => [
        status,
        { description, content: content(schema) },
      ]),
    ),
  };
}

function content(schema: z.ZodType): Record<string, unknown> {
  return { "application/json": { schema: jsonSchema(schema) } };
}

/** The input side, which leaves objects open to fields that are added later. */
function jsonSchema(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}
