import { formatDuration } from "../../base/units.ts";
import type { Report } from "../../events/reports/report.ts";
import { clockTrouble, downLinks, lossTrouble, missingHosts, whyNoDetail } from "../../formats/caveats.ts";
import { goesByRetransmits, totalLoss } from "../../formats/loss.ts";
import { verdictOf } from "../../formats/verdict.ts";
import { type Child, choice, fill, h, swatch } from "../dom.ts";
import { badge, figure, tiles, unlessNull, utc, warnings } from "../parts.ts";
import { burstPanel } from "./burst-panel.ts";
import { HELP, heatmap } from "./heatmap.ts";
import { hostPlot } from "./host-plot.ts";
import { buildModel, offset, type Row } from "./model.ts";
import { rateGradient } from "./palette.ts";
import { findingsCard, hostsCard, tasksCard } from "./tables.ts";
import { COLOURS, ORDERS, SIZES, ViewState } from "./view-state.ts";

export function reportView(report: Report, signal: AbortSignal): Child {
  const model = buildModel(report);
  const view = new ViewState(model, signal);
  const drawable = report.ports.some((port) => port.series);
  const picture = drawable ? pictureCard(view) : undefined;
  const select = (row: Row): void => {
    view.set({ row, burst: undefined });
    picture?.querySelector<HTMLElement>(".heatmap")?.focus();
  };
  const caveats = [
    ...missingHosts(report),
    ...downLinks(report),
    ...lossTrouble(report),
    ...clockTrouble(report),
    ...[whyNoDetail(report) ?? []].flat(),
  ];
  document.title = `${report.rack} · rackscope`;
  return [
    verdict(report),
    warnings(caveats),
    picture,
    findingsCard(report.findings),
    tasksCard(model),
    hostsCard(model, picture && select),
  ];
}

function verdict(report: Report): HTMLElement {
  const { tone, headline, coverage, label } = verdictOf(report);
  const { contention, burstCounts: counts } = report;
  const lost = totalLoss(report.ports);
  const grid = `${figure(report.buckets)} × ${formatDuration(report.intervalUs)}`;
  const where = `Rack ${report.rack} · ${utc(report.start)} · ${grid} · capture ${report.captureId}`;
  const spread = `mean ${figure(contention.mean ?? 0)}, p90 ${contention.p90}, certain max ${contention.certain.max ?? "–"}`;
  return h(
    "section",
    { class: "card verdict", "data-tone": tone },
    h(
      "div",
      {},
      h("h1", {}, headline),
      h("p", {}, coverage, " ", label && badge(label, report.origin === "simulated" ? "warning" : "info")),
      h("p", { class: "muted" }, where, report.revision > 1 && `, revision ${report.revision}`),
    ),
    report.status !== "failed" &&
      tiles([
        ["Max contention", contention.max, contention.max === null ? "not measured" : spread],
        ["Bursts", figure(counts.all), unlessNull(counts.contended, (count) => `${figure(count)} contended`)],
        ["Lossy bursts", unlessNull(counts.lossy, figure), counts.lossy === null && "not measured"],
        ["Lost TCP packets", lost && figure(lost.packets), lost ? !lost.exact && "a lower bound" : "not counted"],
      ]),
  );
}

function pictureCard(view: ViewState): HTMLElement {
  const { report, legend: owners, rows } = view.model;
  const range = h("output", { "aria-label": "Time shown" });
  const legend = h("div", { class: "legend" });
  let legendFor = "";
  const update = (): void => {
    fill(range, `${offset(Math.round(view.from), report)} to ${offset(Math.round(view.to), report)}`);
    if (legendFor === view.colour + document.documentElement.dataset.theme) return;
    legendFor = view.colour + document.documentElement.dataset.theme;
    const ramp = swatch(rateGradient(view.model));
    ramp.classList.add("ramp");
    const measured = (key: "ingressRetransmitBytes" | "ingressEcnBytes"): boolean =>
      rows.some(({ port }) => port.series?.[key]);
    const marks = [
      rows.some(({ port }) => port.loss) && "lost packets",
      report.ports.some(goesByRetransmits) && "retransmits",
    ];
    fill(
      legend,
      view.colour === "rate"
        ? h("span", {}, "Ingress 0 ", ramp, "line rate; a burst is above half")
        : [owners.map(({ name, colour }) => h("span", {}, swatch(colour), name)), h("span", {}, "Solid: a burst")],
      marks.some(Boolean) && h("span", {}, `▼ ${marks.filter(Boolean).join(" or ")}`),
      measured("ingressEcnBytes") && h("span", {}, "▁ ECN marks"),
    );
  };
  view.onChange(update);
  update();
  const button = (text: string, name: string, onclick: () => void): HTMLElement =>
    h("button", { "aria-label": name, onclick }, text);
  const toolbar = h(
    "div",
    { class: "toolbar" },
    owners.length > 1 && choice("Colour by", COLOURS, view.colour, (colour) => view.set({ colour })),
    choice("Order", ORDERS, view.order, (order) => view.set({ order })),
    rows.length > 40 && choice(`${rows.length} rows`, SIZES, view.size, (size) => view.set({ size })),
    h(
      "span",
      { class: "push" },
      range,
      button("+", "Zoom in", () => view.zoom(2)),
      button("−", "Zoom out", () => view.zoom(0.5)),
      button("Reset", "Reset zoom", () => view.reset()),
    ),
  );
  const left = h("div", {}, toolbar, heatmap(view), legend, hostPlot(view), h("p", { class: "help" }, HELP));
  return h("section", { class: "card picture", "aria-label": "Ingress by host" }, left, burstPanel(view));
}
