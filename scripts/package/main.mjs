// `npm run package`: a deb and an rpm each of the agent and the coordinator, from this checkout's build.
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { buildDeb } from "./deb.mjs";
import { buildRpm } from "./rpm.mjs";
import { run } from "./run.mjs";
import { DAEMONS, stage } from "./stage.mjs";

const BUILDERS = { deb: buildDeb, rpm: buildRpm };

function parseRelease(text) {
  if (/^\d[\d.a-z]*$/.test(text)) return text;
  throw new InvalidArgumentError("Give digits, dots and letters, such as 2 or 1.site.");
}

const options = new Command("npm run package --")
  .option("--out <dir>", "where the packages go", "packages")
  .addOption(new Option("--format <formats...>").choices(Object.keys(BUILDERS)).default(Object.keys(BUILDERS)))
  .option("--release <number>", "the packages' own revision of this version", parseRelease, "1")
  .option("--node <file>", "the Node that they carry, as nodejs.org builds it", process.execPath)
  .option("--maintainer <name>", "whom they name as their maker", "rackscope <rackscope@localhost>")
  .option("--sign <key>", "a GnuPG key, to sign the checksums and the rpms")
  .parse()
  .opts();

async function main(work, out) {
  mkdirSync(out, { recursive: true });
  const builds = Object.keys(DAEMONS).flatMap((daemon) => {
    const staged = stage(daemon, join(work, daemon), options);
    return options.format.map((format) => BUILDERS[format](staged, join(work, `${daemon}-${format}`), out));
  });
  await Promise.allSettled(builds);
  const files = await Promise.all(builds);
  const rpms = files.filter((file) => file.endsWith(".rpm"));
  if (options.sign && rpms.length > 0) {
    const gpg = await run("sh", ["-c", "command -v gpg"]);
    await run("rpmsign", ["--addsign", `--key-id=${options.sign}`, "--define", `__gpg ${gpg}`, ...rpms]);
  }
  const sums = join(out, "SHA256SUMS");
  const sumOf = (file) => createHash("sha256").update(readFileSync(file)).digest("hex");
  writeFileSync(sums, files.map((file) => `${sumOf(file)}  ${basename(file)}\n`).join(""));
  rmSync(`${sums}.asc`, { force: true });
  if (options.sign) await run("gpg", ["--batch", "--armor", "--local-user", options.sign, "--detach-sign", sums]);
  console.log([...files, sums].join("\n"));
}

process.umask(0o022);
const work = mkdtempSync(join(tmpdir(), "rackscope-package-"));
try {
  await main(work, resolve(options.out));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  rmSync(work, { recursive: true, force: true });
}
