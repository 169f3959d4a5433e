import { counted } from "../base/wording.ts";
import { type Client, connect } from "../client/client.ts";
import type { CommonOptions } from "./options.ts";
import { note, progress } from "./output.ts";

export async function withClient<T>(options: CommonOptions, work: (client: Client) => Promise<T>): Promise<T> {
  const client = await connect(options);
  try {
    return await work(client);
  } finally {
    progress("");
    await client.close();
  }
}

/** For a command that reads many reports. After a rollback, some may be too new for it. */
export function withReports<T>(options: CommonOptions, work: (client: Client) => Promise<T>): Promise<T> {
  return withClient(options, async (client) => {
    const result = await work(client);
    const newer = await client.reports("newerCaptures", {});
    if (newer > 0)
      note(`A newer release has reported ${counted(newer, "capture")}. Upgrade the coordinator to see those reports.`);
    return result;
  });
}

/** The heatmap needs the series; JSON has them only when asked. */
export function needsSeries(options: CommonOptions): boolean {
  return !options.json || options.series === true;
}
