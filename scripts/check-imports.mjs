// Checks that the source's imports go only in the directions below, and never in a circle. Tests and fixtures may
// import anything but cli/.
// Usage: node scripts/check-imports.mjs [ROOT]
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { fileURLToPath } from "node:url";

const MAY_IMPORT = {
  base: [],
  events: ["base"],
  config: ["base", "events"],
  transport: ["base", "events", "config"],
  "state-machines": ["base", "events"],
  correlator: ["base", "events"],
  formats: ["base", "events"],
  bpf: ["base"],
  client: ["base", "events", "transport", "correlator", "formats"],
  agent: ["base", "events", "transport", "state-machines", "correlator", "bpf"],
  coordinator: ["base", "events", "config", "transport", "client", "state-machines", "correlator", "formats"],
  scheduler: ["base", "events", "transport", "client"],
  up: ["base", "config", "transport", "agent", "coordinator"],
  web: ["base", "events", "formats"],
};
MAY_IMPORT.simulations = Object.keys(MAY_IMPORT);
MAY_IMPORT.cli = Object.keys(MAY_IMPORT);
const PURE = ["state-machines", "correlator"];
const NOT_SOURCE = /^(\..*|node_modules|dist|build|prebuilds|docs|deploy|scripts|examples|schemas)$/;

const TEST = /\.(test|fixture)\./;
const STATIC = /^(?:import|export)\s+(?:[\w$\s,*{}]*?\sfrom\s+)?"([^"]+)"/gm;
const DYNAMIC = /\b(?:import|require)\(\s*"([^"]+)"/g;

function objection(file, { specifier, target }) {
  const [part] = file.split("/");
  if (TEST.test(file)) return part !== "cli" && target?.startsWith("cli/") ? "only cli/ may import cli/" : undefined;
  if (!target) {
    const isNats = /^(@nats-io\/|nats$)/.test(specifier);
    if (isNats && !file.startsWith("transport/")) return "only transport/ talks to NATS";
    if (specifier.startsWith("node:") && PURE.includes(part)) return `${part}/ is pure`;
    return undefined;
  }
  const [targetPart] = target.split("/");
  if (TEST.test(target)) return "source may not import test code";
  if (targetPart === part) return undefined;
  return MAY_IMPORT[part].includes(targetPart)
    ? undefined
    : `${part}/ may import ${MAY_IMPORT[part].join(", ") || "nothing"}`;
}

function importsOf(root, file) {
  const text = readFileSync(join(root, file), "utf8");
  return [...text.matchAll(STATIC), ...text.matchAll(DYNAMIC)].map(({ 1: specifier, index }) => ({
    specifier,
    target: specifier.startsWith(".") ? posix.join(posix.dirname(file), specifier) : undefined,
    line: text.slice(0, index).split("\n").length,
  }));
}

function check(part, graph) {
  const files = [...graph].filter(([file]) => file.startsWith(`${part}/`));
  if (files.some(([file]) => !TEST.test(file)) && !Object.hasOwn(MAY_IMPORT, part))
    return [`${part}/: add it to scripts/check-imports.mjs`];
  return files.flatMap(([file, imports]) =>
    imports.flatMap((one) => {
      const why = objection(file, one);
      return why ? [`${file}:${one.line} imports ${one.specifier}, but ${why}`] : [];
    }),
  );
}

function circles(graph) {
  const done = new Set();
  const visit = (file, path) => {
    if (path.includes(file))
      return [`These import each other: ${[...path.slice(path.indexOf(file)), file].join(" > ")}`];
    if (done.has(file) || !graph.has(file)) return [];
    done.add(file);
    return graph.get(file).flatMap(({ target }) => visit(target, [...path, file]));
  };
  return [...graph.keys()].flatMap((file) => visit(file, []));
}

const root = process.argv[2] ?? fileURLToPath(new URL("..", import.meta.url));
if (!existsSync(root)) {
  console.error(`${root} does not exist. Give the folder of a checkout.`);
  process.exit(2);
}
const parts = readdirSync(root, { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && !NOT_SOURCE.test(entry.name))
  .map(({ name }) => name);
const files = parts
  .flatMap((part) => readdirSync(join(root, part), { recursive: true }).map((file) => posix.join(part, file)))
  .filter((file) => /\.[mc]?[jt]sx?$/.test(file));
const graph = new Map(files.map((file) => [file, importsOf(root, file)]));
const problems = [...parts.flatMap((part) => check(part, graph)), ...circles(graph)];
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
