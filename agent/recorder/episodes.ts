// Decides which trouble is worth a trigger.
import { EPISODE_US, type TriggerKind } from "../../events/agent/recorder.ts";

/** Within a cooldown a host raises this many, and more only for an episode that is so many times worse. */
const RAISED_PER_COOLDOWN = 3;
const WORSE = 2;
/** Far more than fit in the time over which a loss can still be judged. */
const REMEMBERED = 64;

export interface Episode {
  kind: TriggerKind;
  atUs: number;
  lostPackets: number;
}

export class Episodes {
  private readonly seen: Episode[] = [];
  private readonly raised: Episode[] = [];
  private passedOver = 0;

  /** Each begins with a loss that no earlier episode's capture reaches, and has `threshold` packets within a second. */
  amongLosses(losses: { atUs: number; packets: number }[], threshold: number): Episode[] {
    const unseen = losses.filter(({ atUs }) => this.isNew(atUs)).sort((a, b) => a.atUs - b.atUs);
    const found: Episode[] = [];
    let [end, lostPackets, fromUs] = [0, 0, 0];
    for (const { atUs, packets } of unseen) {
      for (let next = unseen[end]; next && next.atUs < atUs + EPISODE_US; next = unseen[++end])
        lostPackets += next.packets;
      if (atUs >= fromUs && lostPackets >= threshold) {
        found.push({ kind: "loss", atUs, lostPackets });
        fromUs = atUs + EPISODE_US;
      }
      lostPackets -= packets;
    }
    return found;
  }

  /** Gives how many were passed over before this one, or undefined where this one is not raised. */
  admit(episode: Episode, cooldownUs: number): number | undefined {
    if (!this.isNew(episode.atUs)) return undefined;
    if (this.seen.push(episode) > REMEMBERED) this.seen.shift();
    const recent = this.raised.filter(({ atUs }) => Math.abs(episode.atUs - atUs) < cooldownUs);
    const worst = Math.max(1, ...recent.map(({ lostPackets }) => lostPackets));
    if (recent.length >= RAISED_PER_COOLDOWN && episode.lostPackets < WORSE * worst) {
      this.passedOver++;
      return undefined;
    }
    if (this.raised.push(episode) > REMEMBERED) this.raised.shift();
    const { passedOver } = this;
    this.passedOver = 0;
    return passedOver;
  }

  private isNew(atUs: number): boolean {
    return !this.seen.some((other) => other.atUs - EPISODE_US <= atUs && atUs < other.atUs + EPISODE_US);
  }
}
