import { basename } from "node:path";

const MAX_LENGTH = 128;
/** The kernel keeps this much of a process's name. */
const COMM_BYTES = 15;
/** What fails this is more likely code, after an option that is not listed below. */
const FILE_NAME = /^[^\n"'`$=;(){}]+$/;
/** Its folders may be called anything, as `lr=0.1` is. */
const SCRIPT = /\.(py|[cm]?[jt]s|sh|pl|rb|R|jl|lua|php|jar)$/;

interface Interpreter {
  name: RegExp;
  /** Options that give the code itself. It may hold a secret, and is never shown. */
  inline: RegExp;
  /** Options whose value is the next word. */
  valued: RegExp;
  /** The option that names a module to run, with the name captured if it is in the same word. */
  moduleOption?: RegExp;
}

const INTERPRETERS: Interpreter[] = [
  {
    name: /^(python|pypy)[\d.]*t?$/,
    inline: /^-[bBdEiIOPqsSuvx]*c/,
    valued: /^(-[WX]|--check-hash-based-pycs)$/,
    moduleOption: /^-[bBdEiIOPqsSuvx]*m(.*)$/,
  },
  {
    name: /^(node|nodejs|bun|deno)$/,
    inline: /^(-[ep]|--eval|--print|eval$)/,
    valued: /^(-[rC]|--(require|import|(experimental-)?loader|conditions|env-file|title|config))$/,
  },
  { name: /^(perl|ruby)[\d.]*$/, inline: /^-[\dacnlpstTwW]*[eE]/, valued: /^-[ICr]$/ },
  { name: /^(ba|da|k|z)?sh$/, inline: /^-[a-z]*[cs][a-z]*$/, valued: /^(-[a-z]*[oO]|--(rcfile|init-file))$/ },
  { name: /^php[\d.]*$/, inline: /^-[rBRE]/, valued: /^-[cdStz]$/ },
  { name: /^(R|Rscript|julia|lua[\d.]*|luajit)$/, inline: /^(-[eE]|--eval|--args)/, valued: /^-[ltpJL]$/ },
  {
    name: /^java$/,
    inline: /^@/,
    valued: /^(-cp|-classpath|-p|--(class-path|module-path|add-(opens|exports|modules|reads)))$/,
  },
];

/**
 * What to call a process, from its name in the kernel and its command line: `rsync`, `python3 serve.py`,
 * `python3 -m http.server`. No other argument is ever part of it.
 */
export function programName(comm: string, argv: string[]): string {
  const [path = "", ...args] = argv;
  const command = basename(path);
  const interpreter = INTERPRETERS.find(({ name }) => name.test(command));
  if (!interpreter) {
    const cutShort = Buffer.byteLength(comm) === COMM_BYTES && command.startsWith(comm) && !/\s/.test(path);
    return (cutShort ? command : comm).slice(0, MAX_LENGTH);
  }
  return [command, ...scriptOf(interpreter, args)].join(" ").slice(0, MAX_LENGTH);
}

function scriptOf({ inline, valued, moduleOption }: Interpreter, args: string[]): string[] {
  for (let at = 0; at < args.length; at++) {
    const word = args[at] ?? "";
    if (word === "-" || inline.test(word)) break;
    const module = moduleOption?.exec(word);
    if (module) return ["-m", module[1] || (args[at + 1] ?? "")];
    if (word.startsWith("--file=")) return [basename(word.slice("--file=".length))];
    if (valued.test(word)) at++;
    else if (word !== "" && word !== "run" && !word.startsWith("-"))
      return FILE_NAME.test(SCRIPT.test(word) ? basename(word) : word) ? [basename(word)] : [];
  }
  return [];
}
