// The guest's root file system: this machine's Node and network tools, the built package, and the test cases.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { program } from "../lab/system.ts";

export const GUEST = join(PACKAGE_ROOT, ".tools/guest");
const TOOLS = ["sh", "ip", "tc", "nft", "nsenter", "setpriv", "ethtool", "wg"];
const MODULES = `veth tun bonding team 8021q vxlan geneve sch_ingress sch_tbf cls_bpf cls_u32 nft_chain_nat nft_masq
  crc32c_generic nfsv4 sch_htb nft_numgen nft_nat nft_redir ipip ipvlan wireguard ifb act_mirred
  bridge macvtap`.split(/\s+/);

const INIT = `#!/bin/sh
export PATH=/bin HOME=/tmp
for each in proc:/proc sysfs:/sys devtmpfs:/dev cgroup2:/sys/fs/cgroup; do
  busybox mount -t "\${each%:*}" none "\${each#*:}"
done
busybox hostname guest
busybox modprobe bonding max_bonds=0
busybox modprobe tun
node /rackscope/dist/simulations/guest/main.fixture.js
busybox poweroff -f
`;

/** Each keeps its path, since a program may look for its libraries beside itself. */
function addPrograms(root: string) {
  const programs = [["node", process.execPath], ...TOOLS.map((name) => [name, realpathSync(program(name))])];
  const paths = programs.map(([, path]) => path);
  const libraries = execFileSync("ldd", paths, { encoding: "utf8" }).match(/\/\S+(?= \(0x)/g);
  for (const path of new Set([...paths, ...libraries])) cpSync(realpathSync(path), join(root, path));
  for (const [name, path] of programs) if (path !== `/bin/${name}`) symlinkSync(path, join(root, "bin", name));
  cpSync(join(GUEST, "busybox"), join(root, "bin/busybox"));
  symlinkSync("/bin/busybox", join(root, "sbin/modprobe"));
}

export function addModules(root: string, names: string[]) {
  const [release] = readdirSync(join(GUEST, "modules"));
  const [from, to] = [join(GUEST, "modules", release), join(root, "lib/modules", release)];
  const lines = readFileSync(join(from, "modules.dep"), "utf8").split("\n");
  const wanted = lines.filter((line) => names.includes(basename(line.split(".ko")[0])));
  for (const path of new Set(wanted.flatMap((line) => line.split(/:? +|:$/)).filter(Boolean))) {
    cpSync(join(from, path), join(to, path));
  }
  execFileSync(join(GUEST, "busybox"), ["depmod", "-b", root, release]);
}

function addPackage(root: string) {
  const { packages } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package-lock.json"), "utf8"));
  // A host that only samples never loads DuckDB.
  const dependencies = Object.keys(packages).filter(
    (path) => path && !packages[path].dev && !packages[path].optional && !path.includes("duckdb"),
  );
  const filter = (path: string) => !/\.([cm]?ts|map|md)$/.test(path);
  for (const path of ["package.json", "dist", "prebuilds", "bpf/testing", "agent/wan/testing", ...dependencies]) {
    cpSync(join(PACKAGE_ROOT, path), join(root, "rackscope", path), { recursive: true, dereference: true, filter });
  }
  // The test cases are compiled in beside dist/, whose own files stay as they were built.
  const compiled = join(root, "../cases");
  const options = "--ignoreConfig --noCheck --module nodenext --target es2023 --rewriteRelativeImportExtensions";
  const paths = ["--rootDir", ".", "--outDir", compiled, "simulations/guest/main.fixture.ts"];
  execFileSync("node_modules/.bin/tsc", [...options.split(" "), ...paths], { cwd: PACKAGE_ROOT });
  cpSync(compiled, join(root, "rackscope/dist"), { recursive: true, force: false });
}

/** Packs `folder`/root, with whatever it already holds, and returns the initramfs's path. */
export function buildImage(folder: string): string {
  const root = join(folder, "root");
  for (const name of ["bin", "sbin", "proc", "sys", "dev", "tmp", "mnt"])
    mkdirSync(join(root, name), { recursive: true });
  writeFileSync(join(root, "init"), INIT, { mode: 0o755 });
  addPrograms(root);
  addModules(root, MODULES);
  addPackage(root);
  return pack(folder);
}

/** Packs `folder`/root, and returns the initramfs's path. */
export function pack(folder: string): string {
  const script = 'chmod -R a+rX . && chmod 1777 tmp && find . | "$0" cpio -o -H newc > ../initramfs';
  execFileSync("sh", ["-c", script, join(GUEST, "busybox")], { cwd: join(folder, "root"), stdio: "pipe" });
  return join(folder, "initramfs");
}
