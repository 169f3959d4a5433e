import { mkdir, statfs } from "node:fs/promises";

/** What is only good to have leaves this much of a disk to everything else, or a tenth of a small one. */
const RESERVE_BYTES = 256_000_000;

/** Makes the folder, and says whether its disk has the reserve free, that many times over. */
export async function hasRoom(folder: string, reserves = 1): Promise<boolean> {
  await mkdir(folder, { recursive: true });
  const { bavail, blocks, bsize } = await statfs(folder);
  return bavail * bsize >= reserves * Math.min(RESERVE_BYTES, (blocks * bsize) / 10);
}
