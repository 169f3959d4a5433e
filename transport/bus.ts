// The daemons know the network as two interfaces: this bus, whose messages may be lost or repeated, and the streams of
// store.ts, which keep what they acknowledge. connection.ts and streams.ts implement them on NATS, and the fleet simulator
// in memory. rpc.ts and ask.ts build requests on the bus.
import type { Cancel } from "../base/clock.ts";

export interface Message {
  subject: string;
  data: Uint8Array;
  /** Does nothing where the sender expects no answer. May be called more than once. */
  respond(data: Uint8Array): void;
}

/** Nobody is subscribed (`no-responders`), or no answer came in time (`timeout`). */
export class NoAnswerError extends Error {
  override readonly name: string = "NoAnswerError";
  readonly kind: "no-responders" | "timeout";

  constructor(kind: "no-responders" | "timeout") {
    super(kind === "timeout" ? "No answer came in time" : "Nobody is listening");
    this.kind = kind;
  }
}

/** Core NATS: at most once. */
export interface Bus {
  /** True while no server can be reached. A call also pings it, so a later call can tell that it has gone silent. */
  isDown?(): boolean;
  /** Never throws: a message that cannot be sent is lost. */
  publish(subject: string, data: Uint8Array): void;
  /** `*` matches one token. */
  subscribe(subject: string, handle: (message: Message) => void): Cancel;
  /** Passes each answer to `onAnswer` until it returns true. Rejects with NoAnswerError after `timeoutMs` of silence. */
  request(subject: string, data: Uint8Array, timeoutMs: number, onAnswer: (data: Uint8Array) => boolean): Promise<void>;
}
