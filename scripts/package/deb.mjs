import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "./run.mjs";
import { filesIn } from "./stage.mjs";

const ARCHITECTURE = { x64: "amd64" }[process.arch] ?? process.arch;

export async function buildDeb({ root, name, version, release, maintainer, summary, configFiles, scripts }, work, out) {
  await run("cp", ["-al", root, work]);
  const files = filesIn(root);
  const md5 = (file) =>
    createHash("md5")
      .update(readFileSync(join(root, file)))
      .digest("hex");
  const control = {
    Package: name,
    Version: `${version}-${release}`,
    Architecture: ARCHITECTURE,
    Maintainer: maintainer,
    "Installed-Size": Math.ceil(files.reduce((sum, file) => sum + statSync(join(root, file)).size, 0) / 1024),
    Depends: "libc6 (>= 2.33), libstdc++6, iproute2",
    Suggests: "chrony, lldpd",
    Section: "net",
    Priority: "optional",
    Description: summary,
  };
  mkdirSync(join(work, "DEBIAN"));
  const write = (file, lines, mode = 0o644) =>
    writeFileSync(join(work, "DEBIAN", file), `${lines.join("\n")}\n`, { mode });
  const script = (file, actions) => {
    const cases = Object.entries(actions).map(([action, text]) => `${action})\n${text}\n;;`);
    write(file, ["#!/bin/sh", "set -e", 'case "$1" in', ...cases, "esac"], 0o755);
  };
  write(
    "control",
    Object.entries(control).map(([field, value]) => `${field}: ${value}`),
  );
  write("conffiles", configFiles);
  write(
    "md5sums",
    files.filter((file) => !file.startsWith("etc/")).map((file) => `${md5(file)}  ${file}`),
  );
  script("postinst", { configure: scripts.installed });
  script("prerm", { remove: scripts.removing });
  script("postrm", { remove: scripts.removed, purge: scripts.purged });
  const file = join(out, `${name}_${control.Version}_${ARCHITECTURE}.deb`);
  await run("dpkg-deb", ["--root-owner-group", "-Zzstd", "-z3", "--build", work, file]);
  return file;
}
