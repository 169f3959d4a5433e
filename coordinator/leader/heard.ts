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
  /** The first signs of what this leader has passed over, so that it counts each episode once. */
  readonly #passedUs = new Map<string, number[]>();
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
    const before = episode.signs.get(key);
    if (before && before.lostPackets >= sign.lostPackets) return;
    if (!before) this.#signs++;
    episode.signs.set(key, sign);
    episode.lostPackets = Math.min(
      episode.lostPackets + sign.lostPackets - (before?.lostPackets ?? 0),
      Number.MAX_SAFE_INTEGER,
    );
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

  notePassed({ rack, atUs }: Episode): void {
    this.#passedUs.set(rack, [...(this.#passedUs.get(rack) ?? []), atUs].slice(-PASSED_PER_RACK));
  }

  wasPassed({ rack, atUs }: Sign): boolean {
    return this.#passedUs.get(rack)?.some((firstUs) => isInEpisode(firstUs, atUs)) ?? false;
  }
}
