// The kernel tests again, with the same built object, on Debian's 6.1 under QEMU's software emulation.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { captureNames, readCapture } from "../../bpf/testing/captures.fixture.ts";
import { buildTraffic } from "../../bpf/testing/rig.fixture.ts";
import { program } from "../lab/system.ts";
import { chosenCases } from "./cases.fixture.ts";
import { buildImage, GUEST } from "./image.fixture.ts";

const PATTERN = process.env.GUEST_CASES ?? "";
const TIMEOUT_MS = PATTERN ? 1_800_000 : 900_000;
const BOOT_OPTIONS = [
  "console=ttyS0 quiet panic=-1 no_timer_check rackscope_guest",
  "mitigations=off cryptomgr.notests init_on_alloc=0",
  // QEMU keeps translated code by address, so random addresses make it translate every program at every start.
  "norandmaps",
];
const kernel = join(GUEST, "vmlinuz");

async function runGuest(folder: string) {
  mkdirSync(join(folder, "root/bin"), { recursive: true });
  buildTraffic(join(folder, "root/bin"));
  writeFileSync(join(folder, "root/captures.json"), JSON.stringify(captureNames.map(readCapture)));
  writeFileSync(join(folder, "root/only"), PATTERN);
  const [consolePath, resultsPath] = ["console", "results"].map((name) => join(folder, name));
  const options = [
    // The guest's clock counts its instructions, so neither emulation nor a busy machine can make it miss a deadline.
    // A second CPU stalls the boot in this mode.
    ...["-icount", "shift=0,sleep=off"],
    ..."-accel tcg -smp 1,maxcpus=4 -m 1536 -nodefaults -display none -no-reboot".split(" "),
    ...["-kernel", kernel, "-initrd", buildImage(folder)],
    ...["-append", BOOT_OPTIONS.join(" ")],
    ...["-serial", `file:${consolePath}`, "-serial", `file:${resultsPath}`],
  ];
  const ending = await promisify(execFile)(program("qemu-system-x86_64"), options, { timeout: TIMEOUT_MS }).catch(
    String,
  );
  console.log(
    readFileSync(consolePath, "utf8")
      .match(/^measured: .*/gm)
      ?.join("\n") ?? "",
  );
  const lines = readFileSync(resultsPath, "utf8").match(/^\{.*\}/gm) ?? [];
  return {
    failures: new Map(lines.map((line) => JSON.parse(line)).map(({ name, failure }) => [name, failure])),
    unfinished: `The guest did not get this far. ${ending.stderr ?? ending}\n${readFileSync(consolePath, "utf8").slice(-3000)}`,
  };
}

describe.skipIf(!existsSync(kernel) && !process.env.CI)("on Debian's 6.1 (scripts/fetch-guest-kernel.sh)", () => {
  let folder;
  let guest;

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "rackscope-guest-"));
    guest = await runGuest(folder);
  }, TIMEOUT_MS + 60_000);
  afterAll(() => rmSync(folder, { recursive: true }));

  if (captureNames.length === 0) test.skip("skipped: ../shared/data/pcaps is absent", () => {});
  for (const name of Object.keys(
    chosenCases(
      captureNames.map((each) => ({ name: each })),
      PATTERN,
    ),
  )) {
    test(name, () => expect(guest.failures.has(name) ? guest.failures.get(name) : guest.unfinished).toBeNull());
  }
});
