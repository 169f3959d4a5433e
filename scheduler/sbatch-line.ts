// What an sbatch command says of a job's name and excluded nodes, and where one more option can go.
import { closeSync, openSync, readSync, statSync } from "node:fs";
import { basename } from "node:path";

export interface SbatchLine {
  jobName: string;
  /** The user's own hostlist. */
  excluded: string | undefined;
  /** An option that is put here comes last, and so wins. */
  endOfOptions: number;
}

const MAX_HEAD_BYTES = 64 * 1024;

/** Null where that cannot be told, as for a script on standard input or a job of several parts. */
export function readSbatchLine(args: string[], env: NodeJS.ProcessEnv): SbatchLine | null {
  const wraps = args.findIndex((arg) => /^--wrap(=|$)/.test(arg));
  const scriptAt = args.findIndex((arg) => headOf(arg).startsWith("#!"));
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
  const setting = (short: string, long: RegExp, variable: string): string | undefined =>
    lastValue(options, short, long) ?? env[variable] ?? lastValue(directives, short, long);
  const excluded = setting("-x", /^--exclude?(?:=(.*))?$/s, "SBATCH_EXCLUDE");
  // Slurm also takes the path of a file of names there.
  if (excluded?.includes("/")) return null;
  const jobName = setting("-J", /^--job(?:-n(?:ame)?)?(?:=(.*))?$/s, "SBATCH_JOB_NAME");
  return { jobName: jobName ?? (script ? basename(script) : "wrap"), excluded, endOfOptions };
}

function lastValue(words: string[], short: string, long: RegExp): string | undefined {
  const values = words.map((word, at) => {
    const match = long.exec(word);
    if (match) return match[1] ?? words[at + 1];
    return word.startsWith(short) ? word.slice(short.length) || words[at + 1] : undefined;
  });
  return values.findLast((value) => value !== undefined);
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
