import { formatDuration } from "../../base/units.ts";
import type { Picture } from "../../events/reports/picture.ts";
import {
  clockTrouble,
  downLinks,
  lossTrouble,
  missingHosts,
  switchTrouble,
  whyNoDetail,
} from "../../formats/caveats.ts";
import { goesByRetransmits, totalLoss } from "../../formats/loss.ts";
import { type Child, choice, fill, h, swatch } from "../dom.ts";
import { href } from "../location.ts";
import { rackLink, SAVED_REPORT, withWorkloadLinks, workloadLink } from "../names.ts";
import { badge, failure, figure, tiles, unlessNull, utc, warnings } from "../parts.ts";
import { blindSpotPattern } from "./blind-spots.ts";
import { burstPanel } from "./burst-panel.ts";
import { ifLoaded, type LoadPart } from "./details.ts";
import { findingsCard, namesIn } from "./findings.ts";
import { HELP, heatmap } from "./heatmap.ts";
import { hostPlot } from "./host-plot.ts";
import { buildModel, offset, type Row } from "./model.ts";
import { rateGradient } from "./palette.ts";
import { rdmaCard } from "./rdma-card.ts";
import { rdmaLegend } from "./rdma-row.ts";
import { switchCard } from "./switch-card.ts";
import { hostsCard, tasksCard } from "./tables.ts";
import { COLOURS, ORDERS, SIZES, ViewState } from "./view-state.ts";

export function reportView(picture: Picture, load: LoadPart, signal: AbortSignal): Child {
  const { report } = picture;
  const model = buildModel(picture);
  const view = new ViewState(model, load, signal);
  const drawn = model.rows.some(({ levels }) => levels.length > 0) ? pictureCard(view) : undefined;
  if (drawn) followSelection(drawn, view, signal);
  const select = (row: Row): void => {
    view.set({ row, burst: undefined });
    drawn?.querySelector<HTMLElement>(".heatmap")?.focus();
  };
  const caveats = [
    ...missingHosts(report),
    ...downLinks(report),
    ...lossTrouble(report),
    ...switchTrouble(report),
    ...clockTrouble(report),
    ...[whyNoDetail(report) ?? []].flat(),
  ];
  document.title = `${report.rack} · rackscope`;
  return [
    verdict(picture),
    warnings(caveats),
    drawn,
    findingsCard(model),
    switchCard(report),
    tasksCard(model),
    rdmaCard(model),
    hostsCard(model, drawn && select),
  ];
}

function verdict({ report, verdict: { tone, headline, limits = "", coverage, cause, label } }: Picture): HTMLElement {
  const { contention, burstCounts: counts } = report;
  const [gist = "", ...more] = headline.slice(limits.length).split(/(?<=\.)(?= )/);
  const linked = (text: string): Child => withWorkloadLinks(text, namesIn(report));
  const lost = totalLoss(report.ports);
  const grid = `${figure(report.buckets)} × ${formatDuration(report.intervalUs)}`;
  const where = ["Rack ", rackLink(report.rack), ` · ${utc(report.start)} · ${grid} · capture ${report.captureId}`];
  const compare = !SAVED_REPORT && [" · ", h("a", { href: href("compare", { a: report.captureId }) }, "Compare")];
  const spread = `mean ${figure(contention.mean ?? 0)}, p90 ${contention.p90}, certain max ${contention.certain.max ?? "–"}`;
  return h(
    "section",
    { class: "card verdict", "data-tone": tone },
    h(
      "div",
      {},
      h("h1", {}, h("span", { class: "limits" }, limits), h("strong", {}, linked(gist)), linked(more.join(""))),
      h("p", {}, coverage, " ", cause, " ", label && badge(label, report.origin === "simulated" ? "warning" : "info")),
      h("p", { class: "muted" }, where, report.revision > 1 && `, revision ${report.revision}`, compare),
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
    const receivers = view.colour === "task" && view.details.get("receivers");
    const look = [view.colour, document.documentElement.dataset.theme, !receivers, !ifLoaded(receivers)].join();
    if (legendFor === look) return;
    legendFor = look;
    const ramp = swatch(rateGradient(view.model));
    ramp.classList.add("ramp");
    const blindSpots = [...new Set(rows.flatMap(({ blindSpot }) => blindSpot ?? []))].map((kind) => {
      const pattern = swatch(blindSpotPattern(kind));
      pattern.classList.add("pattern");
      return h("span", {}, pattern, kind);
    });
    const byTask = receivers
      ? [
          owners.map(({ name, colour }, index) =>
            h("span", {}, swatch(colour), index < owners.length - 1 ? workloadLink(name) : name),
          ),
          h("span", {}, "Solid: a burst"),
        ]
      : "Loading the tasks…";
    const marks = [
      rows.some(({ port }) => port.loss) && "lost packets",
      report.ports.some(goesByRetransmits) && "retransmits",
    ];
    fill(
      legend,
      view.colour === "rate"
        ? h("span", {}, "Ingress 0 ", ramp, "line rate; a burst is above half")
        : receivers instanceof Error
          ? failure(receivers)
          : byTask,
      marks.some(Boolean) && h("span", {}, `▼ ${marks.filter(Boolean).join(" or ")}`),
      rows.some(({ port }) => port.totals.ingressEcnBytes !== null) && h("span", {}, "▁ ECN marks"),
      blindSpots,
      rdmaLegend(rows),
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
    rows.length > 16 && choice(`${rows.length} rows`, SIZES, view.size, (size) => view.set({ size })),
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

/** Scrolls the page to a selection that came from a URL, a list or a key. Under a pointer, the heatmap stays still. */
function followSelection(card: HTMLElement, view: ViewState, signal: AbortSignal): void {
  let clickedOn = false;
  const note = ({ type, target }: Event): void => {
    clickedOn = type === "pointerdown" && target instanceof Element && target.closest(".heatmap") !== null;
  };
  for (const type of ["pointerdown", "keydown"]) window.addEventListener(type, note, { signal });
  let [row, burst] = [view.row, view.burst];
  // Where Back has put the reader somewhere else, they stay there.
  requestAnimationFrame(() => row && scrollY === 0 && card.scrollIntoView({ block: "nearest" }));
  view.onChange(() => {
    if (row === view.row && burst === view.burst) return;
    [row, burst] = [view.row, view.burst];
    if (row && !clickedOn) card.scrollIntoView({ block: "nearest" });
  });
}
