import { capturePage } from "./capture/capture-page.ts";
import { comparePage } from "./compare/compare-page.ts";
import type { Child } from "./dom.ts";
import { capturesPage } from "./fleet/captures-page.ts";
import { fleetPage } from "./fleet/fleet-page.ts";
import { incidentsPage } from "./incidents/incidents-page.ts";
import { linksPage } from "./links/links-page.ts";
import { workloadPage } from "./workload/workload-page.ts";

export interface ViewEntry {
  /** Its name in the header, where it has a tab. */
  tab?: string;
  /** `id` is the second part of the URL's path. */
  draw(signal: AbortSignal, id: string | undefined): Child;
}

/** By the first part of the URL's path. */
export const VIEWS: Record<string, ViewEntry> = {
  fleet: { tab: "Fleet", draw: fleetPage },
  captures: { tab: "Captures", draw: (signal, id) => (id ? capturePage(id, signal) : capturesPage(signal)) },
  incidents: { tab: "Incidents", draw: incidentsPage },
  links: { tab: "Links", draw: linksPage },
  compare: { tab: "Compare", draw: comparePage },
  workload: { draw: workloadPage },
};
