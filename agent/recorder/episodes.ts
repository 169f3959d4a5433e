// Decides which trouble is worth a trigger.
import { EPISODE_US, isWorse, type TriggerKind } from "../../events/agent/recorder.ts";

/** Within a cooldown a host raises this many, and more only for an episode that is much worse. */
const RAISED_PER_COOLDOWN = 3;
const STRAY_SHARE = 0.1;
/** Far more than fit in the time over which a loss can still be judged. */
const REMEMBERED = 64;

export interface Episode {
  kind: TriggerKind;
  atUs: number;
  lostPackets: number;
}

interface Loss {
  atUs: number;
  packets: number;
}

export class Episodes {
  private readonly seen: Episode[] = [];
  private readonly raised: Episode[] = [];
  private passedOver = 0;

  /**
   * Each has `threshold` packets within a second, and begins where no earlier episode's capture reaches. An episode is
   * found before its second is over, so it is found again if it gets much worse: the leader ranks it by its count.
   */
  amongLosses(losses: Loss[], threshold: number): Episode[] {
    const sorted = losses.toSorted((a, b) => a.atUs - b.atUs);
    const found = this.seen.flatMap((seen) => {
      const now = episodeOf(sorted.filter(({ atUs }) => holds(seen, atUs)));
      return now.lostPackets >= threshold && isWorse(now, seen) ? now : [];
    });
    const unseen = sorted.filter(({ atUs }) => this.isNew(atUs));
    let [end, lostPackets, fromUs] = [0, 0, 0];
    for (const [start, { atUs, packets }] of unseen.entries()) {
      for (let next = unseen[end]; next && next.atUs < atUs + EPISODE_US; next = unseen[++end])
        lostPackets += next.packets;
      if (atUs >= fromUs && lostPackets >= threshold) {
        const episode = episodeOf(unseen.slice(start, end));
        found.push(episode);
        fromUs = episode.atUs + EPISODE_US;
      }
      lostPackets -= packets;
    }
    return found;
  }

  /** Gives how many were passed over before this one, or undefined where this one is not raised. */
  admit(episode: Episode, cooldownUs: number): number | undefined {
    const earlier = this.seen.find((seen) => holds(seen, episode.atUs) && isWorse(episode, seen));
    if (!earlier && !this.isNew(episode.atUs)) return undefined;
    const own = Object.assign(earlier ?? { ...episode }, { lostPackets: episode.lostPackets });
    if (!earlier && this.seen.push(own) > REMEMBERED) this.seen.shift();
    if (!this.raised.includes(own)) {
      if (earlier) this.passedOver = Math.max(0, this.passedOver - 1);
      const recent = this.raised.filter(({ atUs }) => Math.abs(episode.atUs - atUs) < cooldownUs);
      if (recent.length >= RAISED_PER_COOLDOWN && !recent.every((other) => isWorse(own, other))) {
        this.passedOver++;
        return undefined;
      }
      if (this.raised.push(own) > REMEMBERED) this.raised.shift();
    }
    const { passedOver } = this;
    this.passedOver = 0;
    return passedOver;
  }

  private isNew(atUs: number): boolean {
    return !this.seen.some((other) => other.atUs - EPISODE_US <= atUs && atUs < other.atUs + EPISODE_US);
  }
}

function holds(episode: Episode, atUs: number): boolean {
  return episode.atUs <= atUs && atUs < episode.atUs + EPISODE_US;
}

/** A few stray losses before the trouble are not its first sign, or they would push it to the edge of its capture. */
function episodeOf(losses: Loss[]): Episode {
  const lostPackets = losses.reduce((sum, { packets }) => sum + packets, 0);
  let soFar = 0;
  const first = losses.find(({ packets }) => {
    soFar += packets;
    return soFar >= lostPackets * STRAY_SHARE;
  });
  return { kind: "loss", atUs: first?.atUs ?? 0, lostPackets };
}
