import { type Client, connect } from "../client/client.ts";
import type { CommonOptions } from "./options.ts";
import { progress } from "./output.ts";

export async function withClient<T>(options: CommonOptions, work: (client: Client) => Promise<T>): Promise<T> {
  const client = await connect(options);
  try {
    return await work(client);
  } finally {
    progress("");
    await client.close();
  }
}

/** The heatmap needs the series; JSON has them only when asked. */
export function needsSeries(options: CommonOptions): boolean {
  return !options.json || options.series === true;
}
