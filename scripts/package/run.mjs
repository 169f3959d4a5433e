import { execFile } from "node:child_process";
import { promisify } from "node:util";

export async function run(program, args) {
  try {
    return (await promisify(execFile)(program, args, { maxBuffer: 64 * 1024 * 1024 })).stdout.trim();
  } catch (error) {
    if (error.code !== "ENOENT") throw new Error(`${program} failed:\n${error.stderr}`);
    throw new Error(`${program} is not installed. Install it, or choose the other --format.`);
  }
}
