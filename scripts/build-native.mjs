// Builds the addon and every kernel program into prebuilds/linux-<arch>/. Only what is out of date is built.
import { execFile } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { layoutOf } from "./btf-layout.mjs";

const script = fileURLToPath(import.meta.url);
const root = dirname(dirname(script));
const output = join(root, "prebuilds", `linux-${process.arch}`);
const clang = process.env.CLANG ?? "clang";
const PACKAGES = "clang llvm libbpf-dev libelf-dev zlib1g-dev";
const WARNINGS = ["-Wall", "-Wextra", "-Wno-unused-parameter", "-Wno-multichar"];

const run = async (program, args) => (await promisify(execFile)(program, args, { cwd: root })).stdout.trim();
const sources = ["bpf", "simulations"]
  .filter((folder) => existsSync(join(root, folder)))
  .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((path) => join(folder, path)));
const inAddon = (path) => path.startsWith("bpf/addon/");

/** The path of a static library, or undefined. */
async function findLibrary(name) {
  const path = await run(clang, [`-print-file-name=lib${name}.a`]);
  return existsSync(path) ? path : undefined;
}

function findNodeHeaders() {
  return [join(dirname(process.execPath), "../include/node"), join(root, "node_modules/node-api-headers/include")].find(
    (folder) => existsSync(join(folder, "node_api.h")),
  );
}

/** What this machine lacks, or undefined. */
async function findObstacle() {
  if (!(await run(clang, ["--version"]).catch(() => false))) return `${clang} is not installed`;
  if (!(await run("llvm-strip", ["--version"]).catch(() => false))) return "llvm-strip is not installed";
  for (const name of ["bpf", "elf", "z"]) {
    if (!(await findLibrary(name))) return `lib${name}.a is not installed`;
  }
  return findNodeHeaders() ? undefined : "Node's headers (node_api.h) are not installed";
}

/** The linked libraries' terms travel with the addon. */
function copyLicences() {
  const folder = join(root, "prebuilds/licences");
  const texts = [
    ...["libbpf", "libelf", "zlib1g", "libzstd"].map((name) => [name, `/usr/share/doc/${name}-dev/copyright`]),
    ...["LGPL-3", "GPL-3"].map((name) => [name, `/usr/share/common-licenses/${name}`]),
  ];
  mkdirSync(folder, { recursive: true });
  for (const [name, path] of texts) if (existsSync(path)) copyFileSync(path, join(folder, `${name}.txt`));
}

async function buildAddon(file) {
  // Newer releases of libelf also need zstd.
  const libraries = (await Promise.all(["bpf", "elf", "z", "zstd"].map(findLibrary))).filter(Boolean);
  await run(clang, [
    ...["-O2", "-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-shared", "-s", ...WARNINGS],
    ...["-Wl,--exclude-libs,ALL", "-Wl,--wrap=stderr", "-Wl,-z,relro,-z,now", `-I${findNodeHeaders()}`],
    ...sources.filter((path) => inAddon(path) && path.endsWith(".c")),
    ...libraries,
    ...["-o", file],
  ]);
  copyLicences();
}

async function buildProgram(source, file) {
  // The BPF target does not look in the folder that holds asm/types.h on Debian and Ubuntu.
  const multiarch = readdirSync("/usr/include").filter((name) => name.endsWith("-linux-gnu"));
  await run(clang, [
    ...["-O2", "-g", "-target", "bpf", "-mcpu=v3", `-fdebug-prefix-map=${root}=.`, ...WARNINGS],
    ...multiarch.flatMap((name) => ["-idirafter", join("/usr/include", name)]),
    ...["-c", source, "-o", file],
  ]);
  // This drops DWARF and keeps BTF, which describes the maps.
  await run("llvm-strip", ["-g", file]);
  const [, name] = /^bpf\/(flows|nfs)\//.exec(source) ?? [];
  if (!name) return;
  await run("llvm-objcopy", [`--dump-section=.BTF=${file}.btf`, file, "/dev/null"]);
  writeFileSync(join(output, `${name}.layout.json`), JSON.stringify(layoutOf(readFileSync(`${file}.btf`))));
  rmSync(`${file}.btf`);
}

function isStale({ name, inputs }) {
  const builtMs = statSync(join(output, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return [script, ...inputs.map((path) => join(root, path))].some((path) => statSync(path).mtimeMs > builtMs);
}

/** Builds beside the target and renames, so that a running agent keeps its old file and none sees half of one. */
async function build({ name, make }) {
  const partial = join(output, `${name}.${process.pid}.partial`);
  try {
    await make(partial);
    renameSync(partial, join(output, name));
    console.error(`Built prebuilds/${basename(output)}/${name}`);
  } catch (error) {
    console.error(`Could not build ${name}:\n${error.stderr || error.message}`);
    process.exitCode = 1;
  } finally {
    rmSync(partial, { force: true });
  }
}

async function main() {
  if (process.platform !== "linux") {
    console.error("The sampler is not built: it needs Linux. The commands that do not sample still work.");
    return;
  }
  const headers = sources.filter((path) => path.endsWith(".h") && !inAddon(path));
  const stale = [
    { name: "rackscope.node", inputs: sources.filter(inAddon), make: buildAddon },
    ...sources
      .filter((path) => path.endsWith(".bpf.c"))
      .map((source) => ({
        name: basename(source).replace(/c$/, "o"),
        inputs: [source, ...headers],
        make: (file) => buildProgram(source, file),
      })),
  ].filter(isStale);
  if (stale.length === 0) return;

  const obstacle = await findObstacle();
  if (obstacle) {
    console.error(`The sampler is not built: ${obstacle}. The commands that do not sample still work.`);
    console.error(`To build it on Debian or Ubuntu: sudo apt-get install ${PACKAGES} && npm run build:native`);
    if (["true", "1"].includes(process.env.CI)) process.exitCode = 1;
    return;
  }
  mkdirSync(output, { recursive: true });
  await Promise.all(stale.map(build));
}

await main();
