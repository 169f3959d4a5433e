import { z } from "zod";
import type { Client } from "../../client/client.ts";

/** One operation of the API. The same entry checks its requests and writes its part of the OpenAPI document. */
export interface Route {
  method: "get" | "post";
  /** Below /api/v1, with `{name}` for a parameter. */
  path: string;
  id: string;
  summary: string;
  /** The path's parameters and the query's, or for a POST the body. */
  input: z.ZodType;
  /** 64 KiB by default. */
  maxBodyBytes?: number;
  answers: Record<number, { description: string; schema: z.ZodType }>;
  /** A Uint8Array is JSON already. */
  handle(client: Client, input: unknown, body: Uint8Array): Promise<{ status?: 200 | 202; body: unknown }>;
}

export function route<Input extends z.ZodType>(
  spec: Omit<Route, "input" | "handle"> & {
    input: Input;
    handle(client: Client, input: z.output<Input>, body: Uint8Array): ReturnType<Route["handle"]>;
  },
): Route {
  return spec;
}

export const Failure = z.object({ code: z.string(), message: z.string(), remedy: z.string() });
