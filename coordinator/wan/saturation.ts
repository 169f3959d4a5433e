// Publishes an event when a direction of a link becomes saturated, and another when it no longer is.

import { decodeJson, encodeJson } from "../../base/json.ts";
import { formatTime, parseTimeUs } from "../../base/units.ts";
import type { Link } from "../../config/wan.ts";
import type { Reading } from "../../correlator/wan/counters.ts";
import { isSaturated, LINK_DIRECTIONS, type LinkDirection, recentUtilisation } from "../../correlator/wan/reconcile.ts";
import { REPORT_CONTENT_TYPE } from "../../events/reports/report-event.ts";
import { SUBJECTS, token } from "../../events/subjects.ts";
import { LinkEvent, type WanKey, WanQuery, type WanRow, type WanUsage } from "../../events/wan/usage.ts";
import type { Stream } from "../../transport/store.ts";

const TOP_ROWS = 10;
/** How far back a new leader looks. An episode that began before them is announced once more. */
const REMEMBERED_EVENTS = 1000;
const SATURATED = "rackscope.link.saturated.v1";

const NO_FIGURES = {
  removed: true as const,
  routerBytes: null,
  attributedBytes: 0,
  unattributedBytes: 0,
  framingBytes: 0,
  unexplainedBytes: null,
  excessBytes: null,
  utilisation: null,
  peakUtilisation: null,
  top: [],
};

const keyOf = (link: string, direction: LinkDirection): string => `${token(link)}:${direction}`;

export class Saturation {
  readonly #events: Stream;
  readonly #usage: (query: WanQuery) => Promise<WanUsage>;
  /** The time up to which every punctual host has reported. */
  readonly #dueUs: () => number;
  /** The event of each direction that is saturated. */
  readonly #saturated = new Map<string, LinkEvent>();
  /** The last event that `#saturated` reflects. */
  #seq = 0;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(events: Stream, usage: (query: WanQuery) => Promise<WanUsage>, dueUs: () => number) {
    this.#events = events;
    this.#dueUs = dueUs;
    this.#usage = usage;
  }

  isSaturated(link: string): boolean {
    return LINK_DIRECTIONS.some((direction) => this.#saturated.has(keyOf(link, direction)));
  }

  /** `readings` are the link's latest. */
  review(name: string, link: Link, readings: Reading[]): Promise<void> {
    return this.#inTurn(async () => {
      for (const direction of LINK_DIRECTIONS) {
        const utilisation = recentUtilisation(link, readings, direction);
        const was = this.#saturated.has(keyOf(name, direction));
        if (isSaturated(link, utilisation, was) === was) continue;
        await this.#announce(name, link, direction, !was, readings.at(-1)?.endUs ?? 0);
      }
    });
  }

  /** Ends the episodes of links that have left the configuration. */
  clearAllBut(links: ReadonlyMap<string, Link>, nowUs: number): Promise<void> {
    return this.#inTurn(async () => {
      for (const { subject, data } of [...this.#saturated.values()]) {
        if (links.has(subject)) continue;
        const { direction, fromSites, toSites } = data;
        const time = formatTime(nowUs);
        await this.#publish(subject, false, nowUs, {
          direction,
          fromSites,
          toSites,
          since: time,
          until: time,
          ...NO_FIGURES,
        });
      }
    });
  }

  /** Each append is conditional on the last. */
  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#turn.then(() => this.#catchUp()).then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  #note(event: LinkEvent): void {
    const key = keyOf(event.subject, event.data.direction);
    if (event.type === SATURATED) this.#saturated.set(key, event);
    else this.#saturated.delete(key);
  }

  /** The stream is the state, so neither a new leader nor an append that timed out repeats an event. */
  async #catchUp(): Promise<void> {
    const { first, last } = await this.#events.bounds();
    for (let seq = Math.max(first, this.#seq + 1, last - REMEMBERED_EVENTS); seq <= last; seq++) {
      const stored = await this.#events.get(seq);
      try {
        const event = stored && decodeJson(LinkEvent, stored.data);
        if (event) this.#note(event);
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
    const range = { sinceUs: parseTimeUs(usage.since), untilUs: parseTimeUs(usage.until) };
    const rowsBy = async (...by: WanKey[]): Promise<WanRow[]> =>
      (await this.#usage(WanQuery.parse({ ...asked, ...range, by }))).rows;
    const names = {
      top: usage.rows,
      hosts: await rowsBy("host", "user", "program", "task"),
      peers: await rowsBy("peer"),
    };
    await this.#publish(name, saturated, untilUs, {
      direction,
      since: usage.since,
      until: usage.until,
      ...balance,
      ...names,
    });
  }

  async #publish(name: string, saturated: boolean, untilUs: number, data: LinkEvent["data"]): Promise<void> {
    const event: LinkEvent = {
      specversion: "1.0",
      type: saturated ? SATURATED : "rackscope.link.cleared.v1",
      source: "/rackscope",
      id: `${keyOf(name, data.direction)}:${untilUs}`,
      subject: name,
      time: formatTime(untilUs),
      datacontenttype: "application/json",
      data,
    };
    const options = { afterSeq: this.#seq, contentType: REPORT_CONTENT_TYPE };
    this.#seq = await this.#events.append(SUBJECTS.links(name), encodeJson(event), options);
    this.#note(event);
  }
}
