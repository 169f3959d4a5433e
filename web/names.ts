// Where each kind of name leads. Every link keeps the time range that the reader has chosen.
import { isNamed } from "../base/task-names.ts";
import { peerName } from "../base/wording.ts";
import type { Peer } from "../events/reports/report.ts";
import { type Child, h } from "./dom.ts";
import { href, type Params, paramsHere } from "./location.ts";

/** An exported file holds its report, and has no coordinator to ask. It is read before the page replaces it. */
export const SAVED_REPORT = document.getElementById("report")?.textContent;

export function viewHref(path: string, params: Params = {}): string {
  return href(path, { ...paramsHere("since", "until"), ...params });
}

/** For a task too. A remainder is nobody, and an exported file has no other page, so those stay text. */
export function workloadLink(name: string, params: Params = {}): Child {
  return isNamed(name) && !SAVED_REPORT ? h("a", { href: viewHref("workload", { name, ...params }) }, name) : name;
}

/** To the rack's captures. */
export function rackLink(rack: string, params: Params = {}): Child {
  return SAVED_REPORT ? rack : h("a", { href: viewHref("captures", { rack, ...params }) }, rack);
}

/** `{ burst: "worst" }` opens its worst burst, and `{ host }` selects a host. */
export function captureLink(captureId: string, words: Child = captureId, params: Params = {}): Child {
  return h("a", { href: viewHref(`captures/${captureId}`, params) }, words);
}

export function peerLink(peer: Peer): Child {
  return withWorkloadLinks(peerName(peer), peer.task === null ? [] : [peer.task]);
}

/** A sentence in which each of these tasks and workloads is a link, where it stands as a whole name. */
export function withWorkloadLinks(text: string, names: string[]): Child {
  const present = [...new Set(names)].filter((name) => name && text.includes(name)).sort((a, b) => b.length - a.length);
  if (present.length === 0) return text;
  const choices = present.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  return text
    .split(new RegExp(`(?<=^|[\\s(])(${choices})(?=[.,;:)]*(?:\\s|$)|'s)`))
    .map((part, index) => (index % 2 === 1 ? workloadLink(part) : part));
}
