import type { Command } from "commander";
import { untilSignal } from "../../base/daemon.ts";
import { printable } from "../../base/names.ts";
import { watchIncidents } from "../../client/incident-watch.ts";
import type { IncidentEvent } from "../../events/reports/incidents.ts";
import type { ReportEvent } from "../../events/reports/report-event.ts";
import { incidentInWords } from "../../formats/incident-words.ts";
import { verdictOf } from "../../formats/verdict.ts";
import { watchReports } from "../../transport/report-watch.ts";
import { printLinkEvents } from "../link-watch.ts";
import { toSecond } from "../list-output.ts";
import { flag, optionsOf, parseName } from "../options.ts";
import { note, printJson } from "../output.ts";
import { withClient } from "../with-client.ts";

export function register(program: Command): void {
  program
    .command("watch")
    .description("follow reports, incidents and links as they are published")
    .option("--incidents", "with --json, print incidents' events too")
    .option("--links", "with --json, print links' events too")
    .option("--rack <rack>", "only this rack's", flag("--rack", parseName))
    .action(async (_, command: Command) => {
      const options = optionsOf<{ rack?: string; incidents?: boolean; links?: boolean }>(command);
      await withClient(options, async (client) => {
        const onEvent = options.json ? printJson : printLine;
        const onLink = (up: boolean): void => note(up ? "NATS is back; catching up." : "Lost NATS; reconnecting.");
        const stop = await watchReports(client, options.rack, { onEvent, onLink });
        // A program that reads --json may take every line for a report.
        const withIncidents = !options.json || options.incidents;
        const stopIncidents =
          withIncidents && (await watchIncidents(client, options.rack, options.json ? printJson : printIncident));
        const withLinks = options.rack === undefined && (!options.json || options.links);
        const stopLinks = withLinks && (await printLinkEvents(client, options.json));
        note("Watching for reports. Ctrl-C stops.");
        await untilSignal();
        stop();
        if (stopIncidents) stopIncidents();
        if (stopLinks) stopLinks();
      });
    });
}

function printLine({ id, data }: ReportEvent): void {
  const line = [toSecond(data.start), id, data.rack, data.status, verdictOf(data).headline].join("  ");
  process.stdout.write(`${printable(line)}\n`);
}

function printIncident({ id, time, data }: IncidentEvent): void {
  const line = [toSecond(time), id, data.rack, "incident", incidentInWords(data)].join("  ");
  process.stdout.write(`${printable(line)}\n`);
}
