// Checks that the source's imports go only in the directions below. Tests and fixtures may import anything.
// Usage: node scripts/check-imports.mjs [ROOT]
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { fileURLToPath } from "node:url";

const PARTS = ["events", "state-machines", "correlator", "bpf", "agent", "coordinator", "scheduler", "web", "formats"];
const MAY_IMPORT = {
  events: [],
  "state-machines": ["events"],
  correlator: ["events"],
  bpf: [],
  agent: ["events", "state-machines", "bpf"],
  coordinator: ["events", "state-machines", "correlator", "formats"],
  scheduler: ["events"],
  web: ["events"],
  formats: ["events"],
  library: ["events", "correlator"],
  simulations: PARTS,
  cli: [...PARTS, "simulations"],
};
const PURE = ["state-machines", "correlator"];
const NOT_SOURCE = /^(\..*|node_modules|dist|build|prebuilds|docs|deploy|scripts|examples|schemas)$/;

const STATIC = /^(?:import|export)\s+(?:[\w$\s,*{}]*?\sfrom\s+)?"([^"]+)"/gm;
const DYNAMIC = /\b(?:import|require)\(\s*"([^"]+)"/g;

function objection(file, specifier) {
  const [part] = file.split("/");
  if (!specifier.startsWith(".")) {
    const isNats = /^(@nats-io\/|nats$)/.test(specifier);
    if (isNats && !file.startsWith("events/transport/")) return "only events/transport/ talks to NATS";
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
