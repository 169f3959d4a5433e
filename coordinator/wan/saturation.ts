// Publishes an event when a direction of a link becomes saturated, and another when it no longer is.

import { decodeJson, encodeJson } from "../../base/json.ts";
import { formatTime } from "../../base/units.ts";
import type { Link } from "../../config/wan.ts";
import type { Reading } from "../../correlator/wan/counters.ts";
import { isSaturated, LINK_DIRECTIONS, type LinkDirection, recentUtilisation } from "../../correlator/wan/reconcile.ts";
import { REPORT_CONTENT_TYPE } from "../../events/reports/report-event.ts";
import { SUBJECTS, token } from "../../events/subjects.ts";
import { LinkEvent, WanQuery, type WanUsage } from "../../events/wan/usage.ts";
import type { Stream } from "../../transport/store.ts";

const TOP_ROWS = 10;
/** How far back a new leader looks. An episode that began before them is announced once more. */
const REMEMBERED_EVENTS = 1000;
const SATURATED = "rackscope.link.saturated.v1";

const keyOf = (link: string, direction: LinkDirection): string => `${token(link)}:${direction}`;

export class Saturation {
  readonly #events: Stream;
  readonly #usage: (query: WanQuery) => Promise<WanUsage>;
  /** The time up to which every punctual host has reported. */
  readonly #dueUs: () => number;
  readonly #saturated = new Map<string, boolean>();
  /** The last event that `#saturated` reflects. */
  #seq = 0;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(events: Stream, usage: (query: WanQuery) => Promise<WanUsage>, dueUs: () => number) {
    this.#events = events;
    this.#dueUs = dueUs;
    this.#usage = usage;
  }

  isSaturated(link: string): boolean {
    return LINK_DIRECTIONS.some((direction) => this.#saturated.get(keyOf(link, direction)));
  }

  /** `readings` are the link's latest. Links take turns, since each append is conditional on the last. */
  review(name: string, link: Link, readings: Reading[]): Promise<void> {
    const reviewed = this.#turn.then(async () => {
      await this.#catchUp();
      for (const direction of LINK_DIRECTIONS) {
        const utilisation = recentUtilisation(link, readings, direction);
        const was = this.#saturated.get(keyOf(name, direction)) ?? false;
        if (isSaturated(link, utilisation, was) === was) continue;
        await this.#announce(name, link, direction, !was, readings.at(-1)?.endUs ?? 0);
      }
    });
    this.#turn = reviewed.catch(() => {});
    return reviewed;
  }

  /** The stream is the state, so neither a new leader nor an append that timed out repeats an event. */
  async #catchUp(): Promise<void> {
    const { first, last } = await this.#events.bounds();
    for (let seq = Math.max(first, this.#seq + 1, last - REMEMBERED_EVENTS); seq <= last; seq++) {
      const stored = await this.#events.get(seq);
      try {
        const event = stored && decodeJson(LinkEvent, stored.data);
        if (event) this.#saturated.set(keyOf(event.subject, event.data.direction), event.type === SATURATED);
      } catch {
        // Not an event of ours, so it says nothing of a link's state.
      }
    }
    this.#seq = last;
  }

  async #announce(
    name: string,
    link: Link,
    direction: LinkDirection,
    saturated: boolean,
    untilUs: number,
  ): Promise<void> {
    const side = direction === "out" ? { fromSite: link.from } : { toSite: link.from };
    const asked = { by: ["user", "program", "task"], link: name, ...side, limit: TOP_ROWS };
    const upTo = (endUs: number): Promise<WanUsage> =>
      this.#usage(WanQuery.parse({ ...asked, sinceUs: endUs - link.saturatedFor, untilUs: endUs }));
    const latest = await upTo(untilUs);
    // A short window may be all too new for the hosts.
    const usage = latest.link?.directions[0]?.routerBytes === null ? await upTo(this.#dueUs()) : latest;
    const balance = usage.link?.directions[LINK_DIRECTIONS.indexOf(direction)];
    // The hosts' periods may lag the router's readings. Wait until the time that both cover shows the change too.
    if (!balance || isSaturated(link, balance.utilisation, !saturated) !== saturated) return;
    const event: LinkEvent = {
      specversion: "1.0",
      type: saturated ? SATURATED : "rackscope.link.cleared.v1",
      source: "/rackscope",
      id: `${keyOf(name, direction)}:${untilUs}`,
      subject: name,
      time: formatTime(untilUs),
      datacontenttype: "application/json",
      data: { direction, since: usage.since, until: usage.until, ...balance, top: usage.rows },
    };
    const options = { afterSeq: this.#seq, contentType: REPORT_CONTENT_TYPE };
    this.#seq = await this.#events.append(SUBJECTS.links(name), encodeJson(event), options);
    this.#saturated.set(keyOf(name, direction), saturated);
  }
}
