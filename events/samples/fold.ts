// Makes a sample set smaller, and keeps every byte and lost packet: the smallest parts are added up under `other`.
import { LIMITS } from "../../base/limits.ts";
import { OTHER } from "../../base/names.ts";
import { CONVERSATION_ARRAYS, type Conversation, type SampleSet, type TaskSamples } from "./sample-set.ts";
import { addSparse, sumSparse } from "./sparse.ts";

/** A step smaller, or undefined where nothing is left to fold. Peers go before tasks do. */
export function foldOnce(set: SampleSet): SampleSet | undefined {
  const named = set.conversations?.filter(({ address }) => address !== OTHER).length ?? 0;
  if (set.conversations && named > 0) return { ...set, conversations: foldPeers(set.conversations, named >> 1) };
  if (!set.tasks || set.tasks.length <= 1) return undefined;
  const tasks = foldTasks(set.tasks, Math.floor(set.tasks.length * 0.75), set.buckets);
  const gone = new Set(set.tasks.map(({ task }) => task));
  for (const { task } of tasks) gone.delete(task);
  const conversations = set.conversations?.map((one) => (gone.has(one.task) ? { ...one, task: OTHER } : one));
  return { ...set, tasks, ...(conversations && { conversations: mergeConversations(conversations) }) };
}

/** Only `count` keep their address: those that lost packets, and then the largest. */
export function foldPeers(conversations: Conversation[], count: number): Conversation[] {
  const ranked = conversations
    .filter(({ address }) => address !== OTHER)
    .map((one) => ({ one, lost: sumSparse(one.lost), bytes: sumSparse(one.ingress) + one.egressBytes }))
    .sort((a, b) => b.lost - a.lost || b.bytes - a.bytes);
  const kept = new Set(ranked.slice(0, count).map(({ one }) => one));
  return mergeConversations(conversations.map((one) => (kept.has(one) ? one : { ...one, address: OTHER })));
}

/** Adds up those of the same port, task and peer. */
export function mergeConversations(conversations: Conversation[]): Conversation[] {
  const groups = new Map<string, [Conversation, ...Conversation[]]>();
  for (const one of conversations) {
    const key = JSON.stringify([one.interface, one.task, one.address]);
    if (!groups.get(key)?.push(one)) groups.set(key, [one]);
  }
  return Array.from(groups.values(), (group) => {
    if (group.length === 1) return group[0];
    const arrays = CONVERSATION_ARRAYS.filter((name) => group.every((one) => one[name]));
    return {
      ...group[0],
      egressBytes: group.reduce((sum, one) => sum + one.egressBytes, 0),
      resentBytes: group.reduce((sum, one) => sum + one.resentBytes, 0),
      lossExact: group.every((one) => one.lossExact),
      ...mountsOf(group),
      ...Object.fromEntries(arrays.map((name) => [name, addSparse(group.flatMap((one) => one[name] ?? []))])),
    };
  });
}

/** The first few that any of these has, as a field to spread. */
export function mountsOf(parts: { mounts?: string[] }[]): { mounts?: string[] } {
  const all = new Set(parts.flatMap(({ mounts }) => mounts ?? []));
  return all.size > 0 ? { mounts: [...all].slice(0, LIMITS.mountsPerTask) } : {};
}

/** At most `count` tasks: the largest, and `other` for the rest. */
function foldTasks(tasks: TaskSamples[], count: number, buckets: number): TaskSamples[] {
  const size = (task: TaskSamples): number =>
    task.task === OTHER ? -1 : task.ingress.reduce((sum, bytes) => sum + bytes, task.egressBytes);
  const ranked = tasks.map((task) => ({ task, size: size(task) })).sort((a, b) => b.size - a.size);
  const other = { task: OTHER, workload: OTHER, user: null, egressBytes: 0, ingress: new Uint32Array(buckets) };
  for (const { task } of ranked.splice(count - 1)) {
    other.egressBytes += task.egressBytes;
    for (let i = 0; i < buckets; i++) other.ingress[i] = (other.ingress[i] ?? 0) + (task.ingress[i] ?? 0);
  }
  return [...ranked.map(({ task }) => task), other];
}
