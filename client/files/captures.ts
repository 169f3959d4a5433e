import { basename, dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { RackscopeError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { compareNames } from "../../base/names.ts";
import { groupBy } from "../../correlator/arrays.ts";
import type { AbsentHost, ReportScope } from "../../events/reports/correlation.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { metaRack } from "../../formats/meta-rack.ts";
import type { MetaRecord } from "../../formats/meta-record.ts";
import { type Input, listFiles, readInput, refuse, type Skip } from "./read.ts";

/** One rack in one window. With settings, `scope` is what `correlate` takes. */
export interface InputCapture {
  scope: Omit<ReportScope, "settings">;
  sets: SampleSet[];
  /** Workloads that are known to run on a host although its bytes are not attributed, as in Meta's records. */
  placed: Map<string, string[]>;
}

export interface InputOptions {
  /** Replaces every port's speed. */
  linkSpeed?: number;
  /** The racks to read. By default, all. */
  wanted?: (rack: string) => boolean;
}

/** A file, with the capture and the host that it belongs to. */
interface Entry {
  path: string;
  rack: string;
  key: string;
  host: string;
}

const META_NAME = /^rackId_(\d+)_hostId_(\d+)\./;

/**
 * The captures in some files and folders, with only one in memory at a time. `onSkip` hears of each file that cannot
 * be used. It throws where nothing can be used.
 */
export function* readCaptures(paths: string[], options: InputOptions, onSkip: Skip): Generator<InputCapture> {
  const files = listFiles(paths, onSkip);
  const skip = files.length === 1 ? refuse : onSkip;
  const all = files.flatMap((path) => entryOf(path, skip) ?? []);
  const chosen = all.filter(({ rack }) => options.wanted?.(rack) ?? true);
  let found = chosen.length === 0 && all.length > 0;
  for (const entries of groupEntries(chosen)) {
    if (entries.length > LIMITS.hostsPerRack) {
      const message = `Its rack has over ${LIMITS.hostsPerRack} files for one window.`;
      for (const { path } of entries) skip(path, new RackscopeError("too-many-hosts", message, "Give fewer files."));
      continue;
    }
    for (const capture of load(entries, skip)) {
      found = true;
      yield options.linkSpeed === undefined ? capture : atSpeed(capture, options.linkSpeed);
    }
  }
  if (!found) {
    throw new RackscopeError(
      "no-input",
      `There is no usable sample set or record in ${paths.length === 1 ? paths[0] : "those paths"}.`,
      "Give files from rackscope sample --out, Meta's records, or folders that hold them.",
    );
  }
}

/** Hosts that sampled the same window by themselves have different capture ids, so the window is the key. */
function entryOf(path: string, skip: Skip): Entry | undefined {
  // The dataset's names say enough, which saves reading 20,000 records twice.
  const [, rack, host] = META_NAME.exec(basename(path)) ?? [];
  if (rack && host) return { path, host, rack, key: `${rack} meta` };
  const input = readInput(path, skip);
  if (!input) return undefined;
  if ("record" in input)
    return { path, host: input.record.host, rack: input.record.rack, key: `${input.record.rack} meta` };
  const { set } = input;
  return { path, host: set.host, rack: set.rack, key: `${set.rack} ${set.startUs} ${set.intervalUs} ${set.buckets}` };
}

function groupEntries(entries: Entry[]): Entry[][] {
  const groups = [...groupBy(entries, (entry) => entry.key)].sort(([a], [b]) => compareNames(a, b));
  // Meta's records have no common start. The dataset keeps each hour in a folder, so a host that recurs marks another.
  return groups.flatMap(([key, group]) =>
    key.endsWith(" meta") && new Set(group.map((entry) => entry.host)).size < group.length
      ? [...groupBy(group, (entry) => dirname(entry.path)).values()]
      : [group],
  );
}

function load(entries: Entry[], skip: Skip): InputCapture[] {
  const unread: AbsentHost[] = [];
  const inputs = entries.flatMap(({ path, host }) => {
    const skipHost: Skip = (_, error) => {
      skip(path, error);
      unread.push({ host, ports: [], status: "missing", reasonCode: error.code, reason: error.message });
    };
    return readInput(path, skipHost) ?? [];
  });
  const distinct = withoutCopies(inputs, skip);
  const sets = distinct.flatMap((input) => ("set" in input ? input : []));
  const records = groupBy(
    distinct.flatMap((input) => ("record" in input ? input : [])),
    ({ record }) => record.rack,
  );
  return [...fromSets(sets), ...[...records].map(([rack, inputs]) => fromRecords(rack, inputs, unread, skip))];
}

function withoutCopies(inputs: Input[], skip: Skip): Input[] {
  const content = (input: Input): SampleSet | MetaRecord => ("set" in input ? input.set : input.record);
  return inputs.filter((input, index) => {
    const { host } = content(input);
    // Two sample sets of one host name can be two network namespaces. Two records of one host cannot.
    const repeats = (other: Input): boolean =>
      content(other).host === host && ("record" in input || isDeepStrictEqual(content(other), content(input)));
    const first = inputs.slice(0, index).find(repeats);
    if (first) skip(input.path, new RackscopeError("repeated", `It repeats ${first.path}.`, "Only that one is read."));
    return !first;
  });
}

function fromSets(inputs: { path: string; set: SampleSet }[]): InputCapture[] {
  const [first] = inputs;
  if (!first) return [];
  const sets = inputs.map(({ path, set }) => {
    const shared = inputs.some((other) => other.set !== set && other.set.host === set.host);
    return shared ? { ...set, host: `${set.host} (${path})`.slice(-LIMITS.nameLength) } : set;
  });
  const { captureId, rack, startUs, intervalUs, buckets } = first.set;
  const scope = { captureId, revision: 1, rack, window: { startUs, intervalUs, buckets }, absent: [] };
  return [{ scope, sets, placed: new Map() }];
}

function fromRecords(
  rack: string,
  inputs: { path: string; record: MetaRecord }[],
  unread: AbsentHost[],
  skip: Skip,
): InputCapture {
  const records = inputs.map(({ record }) => record);
  const { captureId, window, sets, absent } = metaRack(rack, records);
  for (const { path, record } of inputs) {
    const lost = absent.find(({ host }) => host === record.host);
    if (lost) skip(path, new RackscopeError(lost.reasonCode, lost.reason, "Its host counts as missing."));
  }
  const placed = new Map(records.map(({ host, placedTasks }) => [host, placedTasks.map((task) => `meta:${task}`)]));
  return { scope: { captureId, revision: 1, rack, window, absent: [...absent, ...unread] }, sets, placed };
}

function atSpeed(capture: InputCapture, linkBitsPerSecond: number): InputCapture {
  const sets = capture.sets.map((set) => ({
    ...set,
    ports: set.ports.map((port) => ({ ...port, linkBitsPerSecond })),
  }));
  return { ...capture, sets };
}
