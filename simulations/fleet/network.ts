import { type Bus, type Message, NoAnswerError } from "../../transport/bus.ts";
import type { Random } from "../synthetic/random.ts";
import type { Process } from "./process.ts";
import type { VirtualTime } from "./time.ts";

/** Chances for each leg of each message. */
export interface Weather {
  loss: number;
  duplicates: number;
  /** A delayed message is overtaken by later ones. */
  delays: number;
  maxDelayMs: number;
}

export const FAIR: Weather = { loss: 0, duplicates: 0, delays: 0, maxDelayMs: 0 };

interface Subscription {
  process: Process;
  handle(message: Message): void;
}

/** Core NATS as one hub, with a leg to each process. */
export class Network {
  weather = FAIR;
  /** False while all of NATS is away. */
  up = true;
  /** Sees each message that reaches the hub, as a stream does. */
  onPublish: (subject: string, data: Uint8Array) => void = () => {};
  readonly #subscriptions = new Map<string, Set<Subscription>>();
  readonly #time: VirtualTime;
  readonly #random: Random;

  constructor(time: VirtualTime, random: Random) {
    this.#time = time;
    this.#random = random;
  }

  /** One leg between the hub and `process`, either way. Returns false where the message is lost. */
  carry(process: Process, arrive: () => void): boolean {
    const random = this.#random;
    const { loss, delays, maxDelayMs } = this.weather;
    if (!this.up || process.link !== "up" || random.chance(loss)) return false;
    this.#time.after(random.between(0.1, 1) + (random.chance(delays) ? maxDelayMs * random.next() ** 3 : 0), arrive);
    return true;
  }

  /** The leg from the hub into `process`. */
  deliver(process: Process, run: () => void): boolean {
    return this.carry(process, () => process.wake(run));
  }

  bus(process: Process): Bus {
    return {
      publish: (subject, data) => this.#send(process, subject, data),
      subscribe: (subject, handle) => {
        const subscription = { process, handle };
        const all = this.#subscriptions.get(subject) ?? new Set();
        this.#subscriptions.set(subject, all.add(subscription));
        return () => {
          subscription.handle = () => {};
          all.delete(subscription);
        };
      },
      request: (subject, data, timeoutMs, onAnswer) =>
        new Promise((resolve, reject) => {
          let open = true;
          const finish = (error?: NoAnswerError): void => {
            open = false;
            cancel();
            if (error) reject(error);
            else resolve();
          };
          const cancel = process.clock.after(timeoutMs, () => finish(new NoAnswerError("timeout")));
          this.#send(process, subject, data, (answer) => {
            if (open && !answer) finish(new NoAnswerError("no-responders"));
            if (open && answer && onAnswer(answer)) finish();
          });
        }),
    };
  }

  /** `onAnswer` gets null where nobody is subscribed. */
  #send(from: Process, subject: string, data: Uint8Array, onAnswer?: (data: Uint8Array | null) => void): void {
    const answer = (reply: Uint8Array | null): unknown => onAnswer && this.deliver(from, () => onAnswer(reply));
    const route = (): void => {
      this.onPublish(subject, data);
      const of = (pattern: string): Iterable<Subscription> => this.#subscriptions.get(pattern) ?? [];
      const listeners = [...of(subject), ...of(`${subject.slice(0, subject.lastIndexOf(".") + 1)}*`)].filter(
        ({ process }) => process.alive && process.link !== "closed",
      );
      if (listeners.length === 0) answer(null);
      for (const listener of listeners) {
        const respond = (reply: Uint8Array): void => void this.carry(listener.process, () => answer(reply));
        this.deliver(listener.process, () => listener.handle({ subject, data, respond }));
      }
    };
    this.carry(from, route);
    if (this.#random.chance(this.weather.duplicates)) this.carry(from, route);
  }
}
