// What an sbatch command says of a job's name and excluded nodes, and where one more option can go.
import { closeSync, openSync, readSync, statSync } from "node:fs";
import { basename } from "node:path";

export interface SbatchLine {
  jobName: string;
  /** The user's own hostlist. */
  excluded: string | undefined;
  /** An `--exclude` that is put here wins. It is first or just after the user's own, and so splits no other option. */
  at: number;
}

const MAX_HEAD_BYTES = 64 * 1024;
/** Each gives the value, if that is in the same word. Flags that take none may come first, as in -Hx. */
const EXCLUDE = /^(?:--exclude?(?:=(.*))?|-[HOQsvW]*x(.+)?)$/s;
const JOB_NAME = /^(?:--job(?:-n(?:ame)?)?(?:=(.*))?|-[HOQsvW]*J(.+)?)$/s;
/** Their value may be the name of a script, as in -J fit.sh, and is not the job's. */
const TAKES_ANY_TEXT = /^(?:--(?:job(?:-n(?:ame)?)?|comment|input|wrap)|-[HOQsvW]*[Ji])$/;

/** Null where that cannot be told, as for a script on standard input or a job of several parts. */
export function readSbatchLine(args: string[], env: NodeJS.ProcessEnv): SbatchLine | null {
  const wraps = args.findIndex((arg) => /^--wrap(=|$)/.test(arg));
  const scriptAt = args.findIndex(
    (arg, at) => !TAKES_ANY_TEXT.test(args[at - 1] ?? "") && headOf(arg).startsWith("#!"),
  );
  const endOfOptions = wraps >= 0 && (scriptAt < 0 || wraps < scriptAt) ? args.length : scriptAt;
  if (endOfOptions < 0) return null;
  const [options, script] = [args.slice(0, endOfOptions), args[endOfOptions]];
  const directives = script ? directivesIn(headOf(script)) : [];
  if (
    options.some((word) => word === ":" || word === "--") ||
    directives.some((word) => /^(het|pack)job$/.test(word))
  ) {
    return null;
  }
  const own = lastValue(options, EXCLUDE);
  // Slurm 22.05 ignores this variable, so it must not replace the script's list.
  const elsewhere = [env.SBATCH_EXCLUDE, lastValue(directives, EXCLUDE)?.value].filter(Boolean);
  const excluded = own?.value ?? (elsewhere.join() || undefined);
  // Slurm also takes the path of a file of names there.
  if (excluded?.includes("/")) return null;
  const jobName = lastValue(options, JOB_NAME)?.value ?? env.SBATCH_JOB_NAME ?? lastValue(directives, JOB_NAME)?.value;
  return { jobName: jobName ?? (script ? basename(script) : "wrap"), excluded, at: own?.end ?? 0 };
}

function lastValue(words: string[], option: RegExp): { value: string; end: number } | undefined {
  const found = words.flatMap((word, at) => {
    const match = option.exec(word);
    const attached = match?.[1] ?? match?.[2];
    const value = match && (attached ?? words[at + 1]);
    return typeof value === "string" ? { value, end: at + (attached === undefined ? 2 : 1) } : [];
  });
  return found.at(-1);
}

/** sbatch reads directives up to the first command. */
function directivesIn(script: string): string[] {
  const lines = script.split("\n");
  const firstCommand = lines.findIndex((line) => !/^\s*(#|$)/.test(line));
  return lines
    .slice(0, firstCommand < 0 ? undefined : firstCommand)
    .filter((line) => line.startsWith("#SBATCH"))
    .flatMap((line) => line.slice("#SBATCH".length).match(/(?:"[^"]*"|'[^']*'|[^\s"'#])+|#.*/g) ?? [])
    .filter((word) => !word.startsWith("#"))
    .map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

function headOf(path: string): string {
  try {
    // Reading a pipe would take the script away from sbatch.
    if (!statSync(path).isFile()) return "";
    const [file, head] = [openSync(path, "r"), Buffer.alloc(MAX_HEAD_BYTES)];
    const length = readSync(file, head);
    closeSync(file);
    return head.toString("utf8", 0, length);
  } catch {
    return "";
  }
}
