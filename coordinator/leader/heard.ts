import { isWorse } from "../../events/agent/recorder.ts";
import { type Episode, type FarEnd, type FirstSign, isInEpisode, MAX_FAR_ENDS } from "../../events/log/episode.ts";

/** Past either of these, a trigger is ignored until its agent repeats it. */
const MAX_SIGNS = 50_000;
const MAX_SIGNS_PER_RACK = 1024;
const PASSED_PER_RACK = 64;

/** A trigger. One that the leader found itself has no id. */
export interface Sign extends FirstSign {
  rack: string;
  triggerId: string | null;
  lostPackets: number;
  farEnds: FarEnd[];
}

export interface HeardEpisode extends Episode {
  heardAtMs: number;
  /** By host and id. */
  signs: Map<string, Sign>;
}

/** Triggers that are not confirmed yet, gathered into episodes. Their agents still hold them, so a leader may drop them. */
export class Heard {
  readonly #racks = new Map<string, HeardEpisode[]>();
  /** What this leader has passed over, so that it counts each episode once. */
  readonly #passed = new Map<string, Pick<Episode, "atUs" | "lostPackets">[]>();
  #signs = 0;

  episodes(): HeardEpisode[] {
    return [...this.#racks.values()].flat();
  }

  add(sign: Sign, nowMs: number): void {
    const { rack, kind, host, atUs } = sign;
    const episodes = this.#racks.get(rack) ?? [];
    const inRack = episodes.reduce((sum, { signs }) => sum + signs.size, 0);
    if (this.#signs >= MAX_SIGNS || inRack >= MAX_SIGNS_PER_RACK) return;
    let episode = episodes.find((one) => isInEpisode(one.atUs, atUs));
    if (!episode) {
      episode = { rack, kind, host, atUs, lostPackets: 0, farEnds: [], heardAtMs: nowMs, signs: new Map() };
      this.#racks.set(rack, [...episodes, episode]);
    }
    const key = `${host}\n${sign.triggerId}`;
    if (episode.signs.has(key)) return;
    // A host's later trigger counts the packets of its earlier one too.
    const told = Math.max(0, ...Array.from(episode.signs.values(), (one) => (one.host === host ? one.lostPackets : 0)));
    this.#signs++;
    episode.signs.set(key, sign);
    episode.lostPackets = Math.min(episode.lostPackets + Math.max(0, sign.lostPackets - told), Number.MAX_SAFE_INTEGER);
    for (const end of sign.farEnds) {
      const { farEnds } = episode;
      if (farEnds.length < MAX_FAR_ENDS && !farEnds.some((known) => known.host === end.host)) farEnds.push(end);
    }
    // The window moves back to an earlier sign only if it then still holds all the others, and no other episode's.
    const fits = (one: HeardEpisode): boolean =>
      one === episode
        ? [...one.signs.values()].every((other) => isInEpisode(atUs, other.atUs))
        : !isInEpisode(one.atUs, atUs);
    if (atUs < episode.atUs && episodes.every(fits)) Object.assign(episode, { kind, host, atUs });
  }

  remove(episode: HeardEpisode): void {
    const others = this.#racks.get(episode.rack)?.filter((one) => one !== episode) ?? [];
    if (others.length > 0) this.#racks.set(episode.rack, others);
    else this.#racks.delete(episode.rack);
    this.#signs -= episode.signs.size;
  }

  notePassed({ rack, atUs, lostPackets }: Episode): void {
    this.#passed.set(rack, [...(this.#passed.get(rack) ?? []), { atUs, lostPackets }].slice(-PASSED_PER_RACK));
  }

  /** A sign that is much worse than what was passed over is heard afresh. */
  wasPassed(sign: Sign): boolean {
    return this.#passed.get(sign.rack)?.some((one) => isInEpisode(one.atUs, sign.atUs) && !isWorse(sign, one)) ?? false;
  }
}
