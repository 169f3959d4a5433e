import { type FSWatcher, readdirSync, statSync, watch } from "node:fs";
import { join } from "node:path";

const MAX_LIVE = 65_536;
const MAX_WATCHES = 16_384;
/** Sockets outlive their cgroup, and a deleted cgroup's id cannot be resolved. */
const MAX_GONE = 16_384;
const MAX_MISSED = 4096;

interface Entry {
  id: bigint;
  watcher: FSWatcher | null;
  children: Set<string>;
  /** The newest child whose id was read, and those that came and went since, in order. */
  newestId?: bigint;
  missed: Set<string>;
  /** How many ids a child takes: one for itself, and one for each of its files. */
  childIds: number;
}

/** The path of each cgroup below a root, by id. It learns of them as they appear, and remembers those that went. */
export class CgroupIndex {
  private readonly paths = new Map<bigint, string>();
  private readonly live = new Map<string, Entry>();
  private readonly gone = new Set<bigint>();
  private readonly root: string;
  private readonly onActivity: (path: string) => void;

  /** `onActivity` hears of each cgroup that appears, and of each that gains its first process or loses its last. */
  constructor(root: string, onActivity: (path: string) => void) {
    this.root = root;
    this.onActivity = onActivity;
    this.scan("/");
  }

  /** Begins with a slash, which alone is the root. */
  pathOf(id: bigint): string | undefined {
    return this.paths.get(id);
  }

  /** A live cgroup, and all below it. */
  subtree(path: string): string[] {
    const entry = this.live.get(path);
    return entry ? [path, ...[...entry.children].flatMap((child) => this.subtree(child))] : [];
  }

  /**
   * Finds a cgroup's children that no watch has told of yet. It leaves known ones alone, since a walk of thousands
   * takes long enough to miss more.
   */
  lookBelow(path: string): void {
    const entry = this.live.get(path);
    if (!entry) return;
    for (const child of this.list(path).children) if (!entry.watcher || !entry.children.has(child)) this.scan(child);
  }

  close(): void {
    this.drop("/");
  }

  private scan(path: string): void {
    const id = this.idOf(path);
    if (this.live.get(path)?.id === id) return;
    this.drop(path);
    if (id === undefined || this.live.size >= MAX_LIVE) return;
    const parent = path === "/" ? undefined : this.live.get(join(path, ".."));
    this.paths.set(id, path);
    this.live.set(path, { id, watcher: this.watch(path), children: new Set(), missed: new Set(), childIds: 0 });
    parent?.children.add(path);
    this.onActivity(path);
    const { children, files } = this.list(path);
    if (parent && files > 0) parent.childIds = files + 1;
    for (const child of children) this.scan(child);
  }

  /**
   * A cgroup may be gone before its id is read. Ids are given in order, so where those between two known siblings are
   * exactly as many as the missed ones took, each missed one's id follows.
   */
  private notice(parent: Entry, path: string): void {
    const wasLive = this.live.get(path);
    this.scan(path);
    const stride = BigInt(parent.childIds);
    const id = this.live.get(path)?.id;
    if (id === undefined) {
      const isNew = !wasLive || wasLive.id > (parent.newestId ?? 0n);
      if (isNew && parent.missed.size < MAX_MISSED) parent.missed.add(path);
      return;
    }
    if (parent.newestId === id - stride * BigInt(parent.missed.size + 1)) {
      for (const [index, missed] of [...parent.missed].entries()) {
        const missedId = parent.newestId + stride * BigInt(index + 1);
        this.paths.set(missedId, missed);
        this.remember(missedId);
      }
    }
    if (id <= (parent.newestId ?? 0n)) return;
    parent.newestId = id;
    parent.missed.clear();
  }

  /** A cgroup's id is its folder's inode number. */
  private idOf(path: string): bigint | undefined {
    try {
      const stats = statSync(join(this.root, path), { bigint: true, throwIfNoEntry: false });
      return stats?.isDirectory() ? stats.ino : undefined;
    } catch {
      return undefined;
    }
  }

  private list(path: string): { children: string[]; files: number } {
    try {
      const entries = readdirSync(join(this.root, path), { withFileTypes: true });
      const children = entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(path, name));
      return { children, files: entries.length - children.length };
    } catch {
      // It went meanwhile, or is not ours to read: its sockets are named after its nearest ancestor.
      return { children: [], files: 0 };
    }
  }

  private watch(path: string): FSWatcher | null {
    if (this.live.size >= MAX_WATCHES) return null;
    try {
      return watch(join(this.root, path), { persistent: false }, (event, name) => {
        const entry = this.live.get(path);
        if (event === "rename" && name && entry) this.notice(entry, join(path, name));
        else if (name === "cgroup.events" || name === "cgroup.procs") this.onActivity(path);
      }).on("error", () => {});
    } catch {
      return null;
    }
  }

  private drop(path: string): void {
    const entry = this.live.get(path);
    if (!entry) return;
    for (const child of entry.children) this.drop(child);
    entry.watcher?.close();
    this.live.delete(path);
    this.live.get(join(path, ".."))?.children.delete(path);
    this.remember(entry.id);
  }

  private remember(id: bigint): void {
    this.gone.add(id);
    for (const oldest of this.gone) {
      if (this.gone.size <= MAX_GONE) break;
      this.gone.delete(oldest);
      this.paths.delete(oldest);
    }
  }
}
