// Turns triggers into captures. An agent repeats a trigger until it is confirmed, and it is confirmed only once the log
// has its episode as captured, waiting or passed over. So whatever a failing leader held in memory is heard again.

import { newId } from "../../base/names.ts";
import { type BurstTimes, isWorse, type Summary, type Trigger } from "../../events/agent/recorder.ts";
import { isInEpisode, nonePassed, windowAround } from "../../events/log/episode.ts";
import { Grid } from "../../events/samples/window.ts";
import type { Waiting } from "../../state-machines/episodes.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import type { Presence } from "../agents/presence.ts";
import { recorderOf } from "../agents/settings.ts";
import type { Transaction, Writer } from "../log/writer.ts";
import type { Services } from "../services.ts";
import { tell } from "./agents.ts";
import { Budget, type Candidate, worstFirst } from "./budget.ts";
import { ContentionWatch } from "./contention.ts";
import { farEndsAmong, outside } from "./far-ends.ts";
import { Heard, type HeardEpisode, type Sign } from "./heard.ts";
import { armPast } from "./planner.ts";
import { hostsOf } from "./roster.ts";

/** An episode that cannot start at once gathers its hosts' triggers for this long, so that it is ranked by all of them. */
const GATHER_MS = 1000;
/** Past this many, a confirmation is dropped, and its agent asks again. */
const MAX_UNCONFIRMED = 100_000;
/** A host has at most one episode a second, and a summary's period is at most an hour. */
const MAX_HELD_BACK = 3600;

export class TriggerDesk {
  readonly #services: Services;
  readonly #presence: Presence;
  readonly #writer: Pick<Writer, "wake">;
  readonly #state: LogState;
  readonly #heard = new Heard();
  readonly #contention = new ContentionWatch();
  #settled: Sign[] = [];
  /** The waiting episodes that have turned out much worse than they were logged, with the worst sign of each. */
  readonly #worsened = new Map<Waiting, Sign>();
  #nextSortingMs = 0;
  /** Episodes that hosts passed over themselves, and that are not logged yet. */
  #heldBack = 0;
  /** As of the last turn. Without room, a flood of triggers need not wake the writer. */
  #hasRoom = true;

  constructor(services: Services, presence: Presence, writer: Pick<Writer, "wake">, state: LogState) {
    this.#services = services;
    this.#presence = presence;
    this.#writer = writer;
    this.#state = state;
  }

  hear(message: Trigger | BurstTimes | Summary): void {
    const { clock, config } = this.#services;
    const { host, rack } = message;
    // One that has not joined yet repeats itself.
    if (!this.#state.hosts.has(host)) return;
    if (message.type === "summary") {
      this.#heldBack += Math.min(message.heldBack ?? 0, MAX_HELD_BACK);
      return;
    }
    if (message.type === "trigger") {
      const { triggerId, kind, atUs, lostPackets, senders } = message;
      const hosts = senders.flatMap((address) => this.#presence.addresses.hostOf(address) ?? []);
      const ends = hosts.map((sender) => ({ host: sender, receiver: host }));
      const farEnds = farEndsAmong(ends, rack, this.#state, this.#presence);
      this.#note({ host, rack, triggerId, kind, atUs, lostPackets, farEnds });
      return;
    }
    const threshold = recorderOf(config(), rack)?.triggers.contention;
    for (const atUs of threshold ? this.#contention.hear(message, threshold, clock.monotonicMs()) : []) {
      this.#note({ host, rack, triggerId: null, kind: "contention", atUs, lostPackets: 0, farEnds: [] });
    }
  }

  #note(sign: Sign): void {
    const { clock, config } = this.#services;
    const { racks, waiting } = this.#state.episodes;
    const waits = waiting.find(({ rack, atUs }) => rack === sign.rack && isInEpisode(atUs, sign.atUs));
    const wasCaptured = racks.get(sign.rack)?.signsUs.some((firstUs) => isInEpisode(firstUs, sign.atUs));
    if (waits && isWorse(sign, this.#worsened.get(waits) ?? waits)) this.#worsened.set(waits, sign);
    if (waits || wasCaptured || this.#heard.wasPassed(sign)) {
      if (this.#settled.length < MAX_UNCONFIRMED) this.#settled.push(sign);
      if (this.#hasRoom) this.#writer.wake();
      return;
    }
    this.#heard.add(sign, clock.monotonicMs());
    if (this.#hasRoom && !new Budget(this.#state, config(), clock.nowUs()).isCooling(sign.rack)) this.#writer.wake();
  }

  /** `mayStart` is false just after an outage, while the agents that a capture needs are still reconnecting. */
  plan(transaction: Transaction, mayStart: boolean): void {
    const { clock, config } = this.#services;
    const budget = new Budget(transaction.state, config(), transaction.nowUs);
    this.#rankAfresh(transaction);
    if (!mayStart) return;
    this.#captureWorst(transaction, budget);
    if (clock.monotonicMs() < this.#nextSortingMs || transaction.full) return;
    this.#nextSortingMs = clock.monotonicMs() + GATHER_MS / 2;
    this.#sortTheRest(transaction, budget);
  }

  /** Runs when all of the state is in the log. */
  act(): void {
    for (const { host, triggerId } of this.#settled) {
      if (triggerId !== null) tell(this.#services, host, { type: "confirm-trigger", triggerId });
    }
    this.#settled = [];
  }

  #rankAfresh(transaction: Transaction): void {
    const { state, emit } = transaction;
    for (const [episode, { lostPackets }] of this.#worsened) {
      if (transaction.full) return;
      this.#worsened.delete(episode);
      const { raisedAtUs: _, ...raised } = episode;
      if (state.episodes.waiting.includes(episode)) emit({ type: "trigger.raised", ...raised, lostPackets });
    }
  }

  #captureWorst(transaction: Transaction, budget: Budget): void {
    const { state, nowUs, emit } = transaction;
    const { config, random } = this.#services;
    let room = budget.room();
    const candidates: Candidate[] = room > 0 ? [...state.episodes.waiting, ...this.#heard.episodes()] : [];
    for (const episode of candidates.filter(({ rack }) => !budget.isCooling(rack)).sort(worstFirst)) {
      if (room <= 0 || transaction.full) break;
      const { rack, kind, host, atUs, farEnds } = episode;
      if (budget.isCooling(rack) || budget.bar(episode)) continue;
      this.#raise(transaction, episode);
      const [captureId, window] = [newId(nowUs, random), windowAround(atUs)];
      const { startUs } = window;
      emit({
        type: "capture.requested",
        captureId,
        rack,
        grid: Grid.parse(window),
        startUs,
        trigger: { kind, host, atUs },
      });
      const hosts = hostsOf(state, config(), rack);
      armPast(transaction, captureId, window, hosts, outside(hosts, farEnds));
      room--;
    }
    this.#hasRoom = room > 0;
  }

  /** Each episode that has gathered either starts to wait or is passed over. So is a waiting one that it displaces. */
  #sortTheRest(transaction: Transaction, budget: Budget): void {
    const nowMs = this.#services.clock.monotonicMs();
    const gathered = this.#heard.episodes().filter(({ heardAtMs }) => nowMs - heardAtMs >= GATHER_MS);
    const passed = budget.passOver([...transaction.state.episodes.waiting, ...gathered]);
    const counts = { ...nonePassed(), "held-back": this.#heldBack };
    this.#heldBack = 0;
    for (const [episode, reason] of passed) {
      counts[reason]++;
      if (transaction.state.racks.has(episode.rack)) this.#heard.notePassed(episode);
    }
    const raised = [...passed.keys()].filter((episode) => !isHeard(episode));
    if (passed.size + counts["held-back"] > 0) transaction.emit({ type: "trigger.passed", counts, raised });
    for (const episode of gathered) {
      if (passed.has(episode)) this.#settle(episode);
      else if (!transaction.full) this.#raise(transaction, episode);
    }
  }

  #raise({ emit }: Transaction, episode: Candidate): void {
    if (!isHeard(episode)) return;
    emit({ type: "trigger.raised", ...episode });
    this.#settle(episode);
  }

  #settle(episode: HeardEpisode): void {
    this.#heard.remove(episode);
    this.#settled.push(...episode.signs.values());
  }
}

function isHeard(episode: Candidate): episode is HeardEpisode {
  return episode.raisedAtUs === undefined;
}
