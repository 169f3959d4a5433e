// Loss in words, for the terminal and the page alike.
import { counted, listed, peerName, percent } from "../base/wording.ts";
import type { Burst, ReportSummary } from "../events/reports/report.ts";

type Port = ReportSummary["ports"][number];

/** Over the ports where it was counted, or undefined where it was counted on none. */
export function totalLoss(ports: Port[]): { packets: number; exact: boolean } | undefined {
  const losses = ports.flatMap(({ loss }) => loss ?? []);
  if (losses.length === 0) return undefined;
  return { packets: losses.reduce((sum, { packets }) => sum + packets, 0), exact: losses.every(({ exact }) => exact) };
}

/** "12 packets", "at least 12 packets", "none" or "none seen". */
export function lossInWords({ packets, exact }: { packets: number; exact: boolean }): string {
  if (packets === 0) return exact ? "none" : "none seen";
  return `${exact ? "" : "at least "}${counted(packets, "packet")}`;
}

/** For a table's cell: "12", or "≥12" for a lower bound. */
export function lossOfTask({
  lostPackets,
  lossExact,
}: {
  lostPackets?: number | null;
  lossExact?: boolean | null;
}): string | null {
  return typeof lostPackets === "number" ? `${lossExact ? "" : "≥"}${lostPackets.toLocaleString("en-US")}` : null;
}

/** Its bursts are called lossy by the first release's rule. That release's reports have no `loss` at all. */
export function goesByRetransmits({ status, loss, lossRule, totals }: Port): boolean {
  return (
    lossRule === "retransmits" || (loss === undefined && status === "sampled" && totals.ingressRetransmitBytes !== null)
  );
}

/** "h7 (slurm:31) 50% and 10.0.0.9 30%", or undefined where peers were not measured. */
export function sendersInWords({ senders, bytes }: Pick<Burst, "senders" | "bytes">): string | undefined {
  return senders?.length
    ? listed(
        senders.map((sender) => `${peerName(sender)} ${percent(sender.bytes / bytes)}`),
        5,
      )
    : undefined;
}
