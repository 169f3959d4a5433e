import { worstFirst } from "../../formats/picture.ts";
import { here, remember } from "../location.ts";
import { Details, type LoadPart } from "./details.ts";
import { endOf, type Model, type Row, type RowBurst } from "./model.ts";

const MIN_SPAN = 10;
/** Buckets to show round a burst that is opened from a list or a link. */
const CONTEXT = 100;
/** Browsers limit how often the URL may change. */
const SAVE_DELAY_MS = 150;

export const COLOURS = { rate: "Rate", task: "Task" };
export const ORDERS = { bursts: "Most burst bytes first", name: "By name" };
export const SIZES = { named: "Named", all: "Fit all" };

/** What is zoomed to and selected. Each change is drawn once a frame, and kept in the URL. */
export class ViewState {
  /** Buckets; fractions of one while zooming. */
  from = 0;
  to: number;
  colour: string;
  order: string;
  size: string;
  row: Row | undefined;
  burst: RowBurst | undefined;
  /** In the order in which they are drawn. */
  rows: Row[] = [];
  readonly model: Model;
  readonly details: Details;
  readonly #signal: AbortSignal;
  readonly #listeners: (() => void)[] = [];
  #drawing = false;
  #saving: ReturnType<typeof setTimeout> | undefined;

  constructor(model: Model, load: LoadPart, signal: AbortSignal) {
    const { params } = here();
    const among = (key: string, choices: object, fallback: string): string =>
      Object.hasOwn(choices, params.get(key) ?? "") ? (params.get(key) ?? "") : fallback;
    this.model = model;
    this.details = new Details(load, () => this.#draw());
    this.#signal = signal;
    this.to = model.report.buckets;
    this.colour = among("colour", COLOURS, "rate");
    this.order = among("order", ORDERS, model.rows.length > 24 ? "bursts" : "name");
    this.size = among("size", SIZES, "named");
    const host = params.get("host");
    this.row = model.rows.find(({ label }) => label === host) ?? model.rows.find(({ port }) => port.host === host);
    this.#clamp(Number(params.get("from")) || 0, Number(params.get("to")) || this.to);
    this.#sort();
    const named = this.row?.bursts.find(({ startBucket }) => String(startBucket) === params.get("burst"));
    const [worst] = params.get("burst") === "worst" ? (this.row ?? model).bursts.toSorted(worstFirst) : [];
    if (named) this.open(named);
    else if (worst) this.closeUp(worst);
    window.addEventListener("theme", () => this.#draw(), { signal });
  }

  get span(): number {
    return this.to - this.from;
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  set(changes: Partial<Pick<ViewState, "colour" | "order" | "size" | "row" | "burst">>): void {
    Object.assign(this, changes);
    this.#sort();
    this.#changed();
  }

  show(from: number, to: number): void {
    this.#clamp(from, to);
    this.#changed();
  }

  /** Zooms in by `factor`, keeping the bucket `around` where it is. */
  zoom(factor: number, around: number = this.#centre()): void {
    const span = Math.max(this.span / factor, MIN_SPAN);
    const from = around - ((around - this.from) * span) / this.span;
    this.show(from, from + span);
  }

  pan(buckets: number): void {
    this.show(this.from + buckets, this.to + buckets);
  }

  reset(): void {
    this.show(0, this.model.report.buckets);
  }

  /** Selects a burst and brings it into view, no wider than `span`. */
  open(burst: RowBurst, span: number = this.span): void {
    this.set({ burst, row: burst.row });
    const width = Math.min(span, this.span);
    const middle = burst.startBucket + burst.lengthBuckets / 2;
    if (width < this.span || burst.startBucket < this.from || endOf(burst) > this.to) {
      this.show(middle - width / 2, middle + width / 2);
    }
  }

  closeUp(burst: RowBurst): void {
    this.open(burst, Math.max(CONTEXT, 3 * burst.lengthBuckets));
  }

  #centre(): number {
    const at = this.burst?.startBucket ?? -1;
    return at >= this.from && at < this.to ? at : this.from + this.span / 2;
  }

  #clamp(from: number, to: number): void {
    const { buckets } = this.model.report;
    const span = Math.min(Math.max(to - from, MIN_SPAN), buckets);
    this.from = Math.min(Math.max(Number.isFinite(from) ? from : 0, 0), buckets - (span || buckets));
    this.to = this.from + (span || buckets);
  }

  #sort(): void {
    const { rows } = this.model;
    this.rows = this.order === "name" ? rows : rows.toSorted((a, b) => b.burstBytes - a.burstBytes);
  }

  #changed(): void {
    this.#draw();
    clearTimeout(this.#saving);
    this.#saving = setTimeout(() => this.#save(), SAVE_DELAY_MS);
  }

  #draw(): void {
    if (this.#drawing || this.#signal.aborted) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      for (const listener of this.#listeners) listener();
    });
  }

  #save(): void {
    if (this.#signal.aborted) return;
    const whole = this.span >= this.model.report.buckets;
    const [from, to] = [this.from, this.to].map((bucket) => (whole ? undefined : Math.round(bucket)));
    const { colour, order, size } = this;
    remember({ from, to, colour, order, size, host: this.row?.label, burst: this.burst?.startBucket });
  }
}
