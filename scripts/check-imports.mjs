// Checks that the source's imports go only in the directions below. Tests and fixtures may import anything.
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
  agent: ["base", "events", "transport", "state-machines", "bpf"],
  coordinator: ["base", "events", "config", "transport", "client", "state-machines", "correlator", "formats"],
  scheduler: ["base", "events", "transport", "client"],
  up: ["base", "config", "transport", "agent", "coordinator"],
  web: ["base", "events", "formats"],
};
MAY_IMPORT.simulations = Object.keys(MAY_IMPORT);
MAY_IMPORT.cli = Object.keys(MAY_IMPORT);
const PURE = ["state-machines", "correlator"];
const NOT_SOURCE = /^(\..*|node_modules|dist|build|prebuilds|docs|deploy|scripts|examples|schemas)$/;

const STATIC = /^(?:import|export)\s+(?:[\w$\s,*{}]*?\sfrom\s+)?"([^"]+)"/gm;
const DYNAMIC = /\b(?:import|require)\(\s*"([^"]+)"/g;

function objection(file, specifier) {
  const [part] = file.split("/");
  if (!specifier.startsWith(".")) {
    const isNats = /^(@nats-io\/|nats$)/.test(specifier);
    if (isNats && !file.startsWith("transport/")) return "only transport/ talks to NATS";
    if (specifier.startsWith("node:") && PURE.includes(part)) return `${part}/ is pure`;
    return undefined;
  }
  const target = posix.join(posix.dirname(file), specifier);
  const [targetPart] = target.split("/");
  if (/\.(test|fixture)\./.test(target)) return "source may not import test code";
  if (targetPart === part) return undefined;
  return MAY_IMPORT[part].includes(targetPart)
    ? undefined
    : `${part}/ may import ${MAY_IMPORT[part].join(", ") || "nothing"}`;
}

function check(root, part) {
  const files = readdirSync(join(root, part), { recursive: true })
    .filter((file) => /\.[mc]?[jt]sx?$/.test(file) && !/\.(test|fixture)\./.test(file))
    .map((file) => posix.join(part, file));
  if (files.length > 0 && !Object.hasOwn(MAY_IMPORT, part)) return [`${part}/: add it to scripts/check-imports.mjs`];
  return files.flatMap((file) => {
    const text = readFileSync(join(root, file), "utf8");
    return [...text.matchAll(STATIC), ...text.matchAll(DYNAMIC)].flatMap(({ 1: specifier, index }) => {
      const why = objection(file, specifier);
      return why ? [`${file}:${text.slice(0, index).split("\n").length} imports ${specifier}, but ${why}`] : [];
    });
  });
}

const root = process.argv[2] ?? fileURLToPath(new URL("..", import.meta.url));
if (!existsSync(root)) {
  console.error(`${root} does not exist. Give the folder of a checkout.`);
  process.exit(2);
}
const parts = readdirSync(root, { withFileTypes: true }).filter((entry) => entry.isDirectory());
const problems = parts.filter(({ name }) => !NOT_SOURCE.test(name)).flatMap(({ name }) => check(root, name));
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
