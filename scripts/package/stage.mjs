// Lays out what one package installs. The deb and the rpm are both made from this.
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const read = (path) => readFileSync(join(ROOT, path), "utf8");

/** Both give /usr/bin/rackscope. Where both are installed it is the coordinator's, which can do more. */
export const DAEMONS = {
  agent: { summary: "Samples a host's network traffic for rackscope", priority: 10, settings: ["agent.env"] },
  coordinator: {
    summary: "Schedules rackscope's captures, and serves its reports",
    priority: 20,
    settings: ["coordinator.env", "rackscope.yaml"],
  },
};

const OWN_FILES = ["dist", "prebuilds", "deploy", "docs", "schemas"];
const UNNEEDED = /\.(d\.[cm]?ts|map)$|^dist\/simulations\/(bench|browser|guest)\/|\/(other-tool|yardstick)\.bpf\.o$/;
const UNNEEDED_IN_LIBRARIES = /\.([cm]?ts|map)$|(^|\/)(node_modules|tests?|docs|examples?|benchmarks?|\.[^/]+)\//;

export const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).slice(folder.length + 1));

export function stage(daemon, root, { node, release, maintainer }) {
  const name = `rackscope-${daemon}`;
  const home = `/usr/lib/${name}`;
  const place = (path, mode, make) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    make(join(root, path));
    chmodSync(join(root, path), mode);
  };
  const copy = (from, to, mode = 0o644) => place(to, mode, (file) => copyFileSync(from, file));
  const write = (to, text, mode = 0o644) => place(to, mode, (file) => writeFileSync(file, text));
  const copyFolder = (folder, unneeded) => {
    for (const file of filesIn(join(ROOT, folder)).filter((one) => !unneeded(one))) {
      copy(join(ROOT, folder, file), join(home, folder, file));
    }
  };

  if (!existsSync(join(ROOT, `prebuilds/linux-${process.arch}/rackscope.node`)) || !existsSync(join(ROOT, "dist"))) {
    throw new Error("There is no whole build to package. Run `npm run build` on Linux, and read what it says.");
  }
  for (const folder of OWN_FILES) copyFolder(folder, (file) => UNNEEDED.test(`${folder}/${file}`));
  for (const file of ["package.json", "LICENSE", "NOTICE"]) copy(join(ROOT, file), join(home, file));
  for (const library of libraries().filter((path) => daemon === "coordinator" || !path.includes("@duckdb/"))) {
    copyFolder(library, (file) => UNNEEDED_IN_LIBRARIES.test(file));
  }
  if (daemon === "agent") write(`${home}/node_modules/@duckdb/node-api/index.js`, duckDbNotice());
  copy(checkNode(node), `${home}/bin/node`, 0o755);
  copy(licenceOf(node), `${home}/LICENSE.node`);
  write(`${home}/bin/rackscope`, `#!/bin/sh\nexec ${home}/bin/node ${home}/dist/cli/main.js "$@"\n`, 0o755);

  const unit = read(`deploy/systemd/${name}.service`).replace("/usr/bin/env rackscope", `${home}/bin/rackscope`);
  write(`/usr/lib/systemd/system/${name}.service`, unit);
  write(`/usr/lib/sysusers.d/${name}.conf`, read(`deploy/systemd/${name}.sysusers`));
  const { summary, priority, settings } = DAEMONS[daemon];
  for (const file of settings) {
    // systemd reads the variables as root, and they may hold secrets.
    write(`/etc/rackscope/${file}`, read(`deploy/systemd/${file}`), file.endsWith(".env") ? 0o600 : 0o644);
  }
  const { version, license } = JSON.parse(read("package.json"));
  const scripts = scriptsOf(name, home, priority);
  const configFiles = settings.map((file) => `/etc/rackscope/${file}`);
  return { root, name, home, version, release, license, maintainer, summary, configFiles, scripts };
}

/** Those that run in production, and that npm installed for this platform. */
function libraries() {
  return Object.entries(JSON.parse(read("package-lock.json")).packages)
    .filter(([path, { dev }]) => path && !dev && !path.endsWith("-musl") && existsSync(join(ROOT, path)))
    .map(([path]) => path);
}

/** In DuckDB's place, so that a command which needs it says where to get it. */
function duckDbNotice() {
  const names = Object.keys(createRequire(import.meta.url)("@duckdb/node-api"));
  const error = 'new Error("This command needs DuckDB, which the package rackscope-agent leaves out.")';
  return [
    `throw Object.assign(${error}, { remedy: "Install the package rackscope-coordinator." });`,
    ...names.map((one) => `exports.${one} = undefined;`),
  ].join("\n");
}

function checkNode(node) {
  if (execFileSync(node, ["-p", "process.config.variables.node_shared"], { encoding: "utf8" }).trim() !== "true") {
    return node;
  }
  throw new Error(`${node} needs its distribution's libraries. Give --node one from nodejs.org.`);
}

function licenceOf(node) {
  const found = ["../LICENSE", "../share/doc/nodejs/LICENSE"].map((path) => join(dirname(node), path)).find(existsSync);
  if (found) return found;
  throw new Error(`Node's LICENSE is not beside ${node}. Give --node one in its folder from nodejs.org.`);
}

/** Nothing starts at install, since a daemon has no credentials yet. One that runs is restarted by an upgrade. */
function scriptsOf(name, home, priority) {
  const underSystemd = (command) => `if [ -d /run/systemd/system ]; then ${command}; fi`;
  return {
    installed: [
      `update-alternatives --install /usr/bin/rackscope rackscope ${home}/bin/rackscope ${priority}`,
      `if command -v systemd-sysusers >/dev/null; then systemd-sysusers ${name}.conf; fi`,
      underSystemd(`systemctl daemon-reload; systemctl try-restart ${name}.service`),
    ].join("\n"),
    removing: [
      underSystemd(`systemctl disable --now ${name}.service`),
      `update-alternatives --remove rackscope ${home}/bin/rackscope`,
    ].join("\n"),
    removed: underSystemd("systemctl daemon-reload"),
    purged: `rm -rf /var/lib/${name} /var/lib/private/${name}`,
  };
}
