import type { RecordedReading } from "../../bpf/types.ts";
import { byFlow, isWild } from "../loss/flow.ts";
import { NO_RECORD, type PeerRecord } from "../loss/judge.ts";
import { Recent } from "../tasks/recent.ts";

const MAX_PEERS = 32_768;

/** The kernel says only once how a flow numbers its packets, and the flow may then last for days. */
export class PeerRecords {
  private readonly records = new Recent<string | null, PeerRecord>(MAX_PEERS);

  of(address: string | null): PeerRecord {
    // Once any has been forgotten, a stranger may be a peer whose loss cannot all be seen.
    return this.records.get(address) ?? { ...NO_RECORD, wasUnsure: this.records.size >= MAX_PEERS };
  }

  learn({ exchanges, signs }: RecordedReading): void {
    for (const { peer, numberedFlows, unsure } of exchanges) {
      const record = this.of(peer);
      record.numberedFlows += numberedFlows;
      record.wasUnsure ||= unsure;
      this.records.set(peer, record);
    }
    for (const [{ exchange }] of byFlow(signs.filter(isWild))) this.of(exchange.peer).wildFlows++;
  }
}
