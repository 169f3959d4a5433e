// Decides which trouble is worth a trigger.
import { groupBy } from "../../correlator/arrays.ts";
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
  private heldBack = 0;

  /**
   * Each has `threshold` packets within a second, and begins where no earlier episode's capture reaches. An episode is
   * found before its second is over, so it is found again if it gets much worse: the leader ranks it by its count.
   */
  amongLosses(losses: Loss[], threshold: number): Episode[] {
    const sorted = losses.toSorted((a, b) => a.atUs - b.atUs);
    const byEpisode = groupBy(sorted, ({ atUs }) => this.episodeAt(atUs));
    const found = [...byEpisode].flatMap(([seen, own]) => {
      const now = episodeOf(own);
      return seen && now.lostPackets >= threshold && isWorse(now, seen) ? now : [];
    });
    const unseen = byEpisode.get(undefined) ?? [];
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

  /** Says whether it is to be raised. */
  admit(episode: Episode, cooldownUs: number): boolean {
    const earlier = this.episodeAt(episode.atUs);
    if (earlier && !isWorse(episode, earlier)) return false;
    const own = Object.assign(earlier ?? { ...episode }, { lostPackets: episode.lostPackets });
    if (!earlier && this.seen.push(own) > REMEMBERED) this.seen.shift();
    if (this.raised.includes(own)) return true;
    const recent = this.raised.filter(({ atUs }) => Math.abs(episode.atUs - atUs) < cooldownUs);
    if (recent.length >= RAISED_PER_COOLDOWN && !recent.every((other) => isWorse(own, other))) {
      if (!earlier) this.heldBack++;
      return false;
    }
    if (earlier) this.heldBack = Math.max(0, this.heldBack - 1);
    if (this.raised.push(own) > REMEMBERED) this.raised.shift();
    return true;
  }

  /** How many were not raised since this was last asked. */
  takeHeldBack(): number {
    const { heldBack } = this;
    this.heldBack = 0;
    return heldBack;
  }

  /** The one whose capture reaches that time. A tail loss shows late, and may lie before the sign that was seen first. */
  private episodeAt(atUs: number): Episode | undefined {
    const near = this.seen.filter((seen) => Math.abs(seen.atUs - atUs) < EPISODE_US);
    return near.find((seen) => seen.atUs <= atUs) ?? near[0];
  }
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
