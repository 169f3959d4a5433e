import { type FSWatcher, readdirSync, statSync, watch } from "node:fs";
import { join } from "node:path";

const MAX_LIVE = 16_384;
const MAX_WATCHES = 4096;
/** Sockets outlive their cgroup, and a deleted cgroup's id cannot be resolved. */
const MAX_GONE = 8192;

/** The path of each cgroup below a root, by id. It learns of them as they appear, and remembers those that went. */
export class CgroupIndex {
  private readonly paths = new Map<bigint, string>();
  private readonly live = new Map<string, { id: bigint; watcher: FSWatcher | null; children: Set<string> }>();
  private readonly gone = new Set<bigint>();
  private readonly root: string;
  private readonly onActivity: (path: string) => void;

  /** `onActivity` hears of each cgroup that appears, and of each that gains its first process or loses its last. */
  constructor(root: string, onActivity: (path: string) => void) {
    this.root = root;
    this.onActivity = onActivity;
    this.rescan();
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

  /** Finds what the watches missed. */
  rescan(): void {
    this.scan("/");
  }

  close(): void {
    this.drop("/");
  }

  private scan(path: string): void {
    const folder = join(this.root, path);
    try {
      const stats = statSync(folder, { bigint: true, throwIfNoEntry: false });
      // A cgroup's id is its folder's inode number.
      if (this.live.get(path)?.id !== stats?.ino) this.drop(path);
      if (!stats?.isDirectory()) return;
      if (!this.live.has(path)) {
        if (this.live.size >= MAX_LIVE) return;
        this.paths.set(stats.ino, path);
        this.live.set(path, { id: stats.ino, watcher: this.watch(path), children: new Set() });
        if (path !== "/") this.live.get(join(path, ".."))?.children.add(path);
        this.onActivity(path);
      }
      const found = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
      const children = [...(this.live.get(path)?.children ?? []), ...found.map(({ name }) => join(path, name))];
      for (const child of new Set(children)) this.scan(child);
    } catch {
      // It went meanwhile, or is not ours to read: its sockets are named after its nearest ancestor.
    }
  }

  private watch(path: string): FSWatcher | null {
    if (this.live.size >= MAX_WATCHES) return null;
    try {
      return watch(join(this.root, path), { persistent: false }, (event, name) => {
        if (event === "rename" && name) this.scan(join(path, name));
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
    this.gone.add(entry.id);
    for (const oldest of this.gone) {
      if (this.gone.size <= MAX_GONE) break;
      this.gone.delete(oldest);
      this.paths.delete(oldest);
    }
  }
}
