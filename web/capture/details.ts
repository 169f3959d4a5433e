// The parts of a report that are loaded only when they are looked at.
import type { Parts } from "../../events/reports/picture.ts";
import type { ReportPort } from "../../events/reports/report.ts";
import type { Row } from "./model.ts";

const RETRY_MS = 2000;

export type LoadPart = <Part extends keyof Parts>(part: Part, host?: string) => Promise<Parts[Part]>;

/** Undefined while it is on its way. */
export type Loaded<T> = T | Error | undefined;

export class Details {
  readonly #load: LoadPart;
  readonly #onLoad: () => void;
  readonly #parts = new Map<string, unknown>();

  constructor(load: LoadPart, onLoad: () => void) {
    this.#load = load;
    this.#onLoad = onLoad;
  }

  /** What there is of the part so far. It asks for nothing. */
  peek<Part extends keyof Parts>(part: Part, host = ""): Loaded<Parts[Part]> {
    return this.#parts.get(`${part} ${host}`) as Loaded<Parts[Part]>;
  }

  /** The same, and starts to load it. After a failure, whoever still wants it soon asks again. */
  get<Part extends keyof Parts>(part: Part, host?: string): Loaded<Parts[Part]> {
    const key = `${part} ${host ?? ""}`;
    const settle = (value: unknown): void => {
      this.#parts.set(key, value);
      this.#onLoad();
    };
    const forget = (): void => {
      this.#parts.delete(key);
      this.#onLoad();
    };
    if (!this.#parts.has(key)) {
      this.#parts.set(key, undefined);
      this.#load(part, host).then(settle, (error: Error) => {
        settle(error);
        setTimeout(forget, RETRY_MS);
      });
    }
    return this.peek(part, host);
  }
}

export function ifLoaded<T>(loaded: Loaded<T>): T | undefined {
  return loaded instanceof Error ? undefined : loaded;
}

/** The row's port, with its series. */
export function portIn(series: Loaded<Parts["series"]>, row: Row): ReportPort | undefined {
  return ifLoaded(series)?.ports.find((port) => port.interface === row.port.interface);
}
