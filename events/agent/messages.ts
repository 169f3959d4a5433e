// These travel over core NATS and may be lost or repeated, so each side resends until it sees the effect.
import { z } from "zod";
import { LIMITS } from "../../base/limits.ts";
import { Id, Name, TimeUs } from "../../base/names.ts";
import { Addresses, ClockReading, Port, Reason } from "../samples/sample-set.ts";
import { Window } from "../samples/window.ts";
import { MAX_SITES, Site } from "../wan/sites.ts";
import { MAX_NAME_RULES, NameRule } from "./name-rules.ts";
import { BurstTimes, RecorderSettings, Summary, Trigger } from "./recorder.ts";

/** Sent at start, every second (backing off) until a `welcome` comes, and then every `heartbeatMs`. */
export const Hello = z.object({
  type: z.literal("hello"),
  host: Name,
  rack: Name,
  /** New each time the agent starts. Two that alternate under one name are a conflict. */
  instance: Id,
  version: z.string().max(64),
  /** What a scheduler calls this host, where that is not `host`. */
  nodeName: Name.optional(),
  ports: z.array(Port).min(1).max(LIMITS.portsPerHost),
  clock: ClockReading,
  /** The host's own, and its containers'. Absent where they are as they were. */
  addresses: Addresses.optional(),
  /** The newest sample-set format that it writes. It also writes every older one. */
  sampleFormat: z.int().positive().default(1),
  /** Its recorder is running, so it can answer for past windows. */
  recording: z.boolean().optional(),
  /** The `settingsId` of the last welcome, or null. The leader sends a welcome only where it differs. */
  settingsId: z.string().max(64).nullable(),
});
export type Hello = z.infer<typeof Hello>;

export const AgentMessage = z.discriminatedUnion("type", [
  Hello,
  z.object({ type: z.literal("armed"), host: Name, captureId: Id }),
  /** Also sent after `armed`, where the window then failed. `startUs` names a window that it heard of too late. */
  Reason.extend({ type: z.literal("refused"), host: Name, captureId: Id, startUs: TimeUs.optional() }),
  z.object({ type: z.literal("goodbye"), host: Name, instance: Id }),
  Trigger,
  BurstTimes,
  Summary,
]);
export type AgentMessage = z.infer<typeof AgentMessage>;

/** The agent's part of the coordinator's configuration and state. */
export const AgentSettings = z.object({
  heartbeatMs: z.int().min(100),
  /** All sampling in the fleet is paused, the host's own history too. */
  paused: z.boolean(),
  /** The agent finds its own site from its addresses. They serve captures too, even where the ledger is off. */
  sites: z.array(Site).max(MAX_SITES).default([]),
  /** The fleet's own rules for naming tasks. */
  names: z.array(NameRule).max(MAX_NAME_RULES).optional(),
  /** Null where this rack keeps no ledger. A pause does not stop it. */
  ledger: z
    .object({ periodUs: z.int().min(1_000_000) })
    .nullable()
    .default(null),
  /** Null where this rack does not record. */
  recorder: RecorderSettings.nullable().default(null),
});
export type AgentSettings = z.infer<typeof AgentSettings>;

export const AgentCommand = z.discriminatedUnion("type", [
  z.object({ type: z.literal("welcome"), settingsId: z.string().max(64), settings: AgentSettings }),
  /** A coordinator that has not heard this host asks for a hello, at a random time within `spreadMs`. */
  z.object({ type: z.literal("rollcall"), spreadMs: z.int().nonnegative().max(600_000) }),
  /** Repeated until it is answered; a repeat gets the same answer. A window that has begun is read from the recorder. */
  z.object({
    type: z.literal("arm"),
    captureId: Id,
    rack: Name,
    window: Window,
    /** The newest sample-set format that this leader reads. */
    sampleFormat: z.int().positive().default(1),
    /** Asks a sender for its side: always from the recorder, and only its conversations with these addresses. */
    peers: z.array(z.string().max(64)).max(LIMITS.hostsPerRack).optional(),
  }),
  /** The leader has logged the trigger or passed it over, and the agent may forget it. */
  z.object({ type: z.literal("confirm-trigger"), triggerId: Id }),
  /** The agent may drop the sample set from its spool. `inReport` is false where the capture was already closed. */
  z.object({ type: z.literal("confirm"), captureId: Id, inReport: z.boolean() }),
  /** The ledger period that starts then is stored, and the agent may drop it from its spool. */
  z.object({ type: z.literal("confirm-period"), startUs: TimeUs }),
]);
export type AgentCommand = z.infer<typeof AgentCommand>;
