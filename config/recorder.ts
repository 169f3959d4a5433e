// The `recorder` section of rackscope.yaml, as people type it.
import { z } from "zod";
import { LIMITS } from "../base/limits.ts";
import { MAX_SUMMARY_US } from "../events/agent/recorder.ts";
import { bytes, count, durationUs, plainKey, rackPatterns, section } from "./fields.ts";

const SECOND_US = 1_000_000;
const HOUR_US = 3600 * SECOND_US;
const OFF = ["off", "no", "false", "never", "none"];
const ON = ["on", "yes", "true"];

/** Takes any of `words` as `meaning`. */
function withWords<T>(words: string[], meaning: unknown, value: z.ZodType<T, unknown>): z.ZodType<T, unknown> {
  return z.preprocess(
    (typed) => (typeof typed === "string" && words.includes(plainKey(typed)) ? meaning : typed),
    value,
  );
}

const orOff = (value: z.ZodType<number, unknown>): z.ZodType<number | null, unknown> =>
  withWords(OFF, null, value.nullable());

const within = (value: z.ZodType<number, unknown>, min: number, max: number, range: string): typeof value =>
  value.refine((n) => n >= min && n <= max, `Give ${range}.`);

const Triggers = section({
  loss: orOff(within(count, 1, 1e9, "1 or more packets, or off")).default(10),
  contention: orOff(within(count, 2, LIMITS.hostsPerRack, `2 to ${LIMITS.hostsPerRack} ports, or off`)).default(null),
  stall: orOff(within(durationUs, 2000, SECOND_US / 4, "2ms to 250ms, or off")).default(null),
});

export const RecorderConfig = section({
  racks: rackPatterns.default(["*"]),
  keep: within(durationUs, 10 * SECOND_US, 24 * HOUR_US, "10s to 1d").default(HOUR_US),
  size: within(bytes, 10 * LIMITS.messageBytes, 1e11, "10MB to 100GB").default(256_000_000),
  summary: within(durationUs, SECOND_US, MAX_SUMMARY_US, "1s to 1h").default(60 * SECOND_US),
  triggers: withWords(OFF, { loss: "off" }, Triggers).prefault({}),
  /** After a triggered capture, the rack's next one waits this long. */
  cooldown: withWords(OFF, "0s", within(durationUs, 0, 24 * HOUR_US, "0s to 1d")).default(60 * SECOND_US),
  /** The most triggered captures in the whole fleet in any minute. */
  budget: within(count, 1, 10_000, "1 to 10000 captures a minute").default(30),
});
export type RecorderConfig = z.infer<typeof RecorderConfig>;

/** The section, or just `on` or `off`. */
export const RecorderChoice = withWords(ON, {}, withWords(OFF, undefined, RecorderConfig.optional()));
