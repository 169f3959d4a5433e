import { readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { systemClock } from "../../base/clock.ts";
import { Links } from "../../config/wan.ts";
import { counterStep } from "../../correlator/wan/counters.ts";
import { startSnmpd } from "../../testing/snmpd.fixture.ts";
import { counterSampler, deathWatch, speedOf } from "./snmp.ts";

/** An interface that the kernel does not have, whose counters the test writes. */
const SCRIPTED = 9999;
let snmpd;

/** What real devices answer: [ifIndex, ifName, ifDescr, ifHCInOctets and ifHCOutOctets]. The 32-bit counters rise. */
const ODD = [
  [9001, "Te0/1", "TenGigabitEthernet0/1-mpls layer", 5],
  [9002, "Te0/1", "TenGigabitEthernet0/1", 7],
  [9003, "twin", "left", 5],
  [9004, "twin", "right", 5],
  [9005, "padded  \0\0", "x", 9],
  [9006, "zeroed", "x", 0],
  [9007, "frozen", "x", 5],
];

function oddInterfaces(folder) {
  const rising = `n=$(($(cat "$0.$2" 2>/dev/null) + 100)); echo $n >"$0.$2"; echo "$2"; echo counter; echo $n`;
  writeFileSync(`${folder}/rising.sh`, `[ "$1" = -g ] || exit 0; ${rising}\n`);
  writeFileSync(`${folder}/fixed.sh`, `[ "$2" = -g ] || exit 0; echo "$3"; echo counter64; echo "$1"\n`);
  const text = (oid, value) => `override ${oid} octet_str 0x${Buffer.from(value).toString("hex")}`;
  return ODD.flatMap(([index, name, description, wide]) => [
    text(`.1.3.6.1.2.1.31.1.1.1.1.${index}`, name),
    text(`.1.3.6.1.2.1.2.2.1.2.${index}`, description),
    ...[6, 10].map((column) => `pass .1.3.6.1.2.1.31.1.1.1.${column}.${index} /bin/sh ${folder}/fixed.sh ${wide}`),
    ...[10, 16].map((column) => `pass .1.3.6.1.2.1.2.2.1.${column}.${index} /bin/sh ${folder}/rising.sh`),
  ]);
}

beforeAll(async () => {
  snmpd = await startSnmpd((folder) => {
    writeFileSync(`${folder}/counter.sh`, `echo "$2"; echo counter64; cat ${folder}/octets\n`);
    return [
      "rocommunity wide-secret 127.0.0.1",
      "rocommunity narrow-secret 127.0.0.1 .1.3.6.1.2.1.1",
      "view old included .1.3.6.1.2.1",
      "view old excluded .1.3.6.1.2.1.31",
      "rocommunity old-secret 127.0.0.1 -V old",
      "createUser watcher SHA-256 auth-secret AES priv-secret",
      "rouser watcher priv",
      ...[6, 10].map((column) => `pass .1.3.6.1.2.1.31.1.1.1.${column}.${SCRIPTED} /bin/sh ${folder}/counter.sh`),
      ...oddInterfaces(folder),
    ];
  });
});
afterAll(() => snmpd?.remove());

function sampler(snmp) {
  const link = { from: "a", to: "b", snmp: { address: snmpd.address, interface: "lo", ...snmp } };
  const take = counterSampler(Links.parse({ link }).get("link"), systemClock);
  return async () => {
    const { sample, warning } = await take();
    return { ...sample, warning };
  };
}
const v2c = (community, rest = {}) => sampler({ community: snmpd.secret(community), ...rest });
const v3 = (authKey) =>
  sampler({ user: "watcher", authProtocol: "SHA-256", authKey: snmpd.secret(authKey), privKey: { env: "PRIV_KEY" } });
const kernelOctets = () => BigInt(readFileSync("/sys/class/net/lo/statistics/tx_bytes", "utf8"));

test.concurrent.each([
  ["v2c", () => v2c("wide-secret"), 64],
  ["v3 with privacy", () => v3("auth-secret"), 64],
  ["a router with no 64-bit counters", () => v2c("old-secret"), 32],
])("%s gives the kernel's own count", async (_, make, width) => {
  vi.stubEnv("PRIV_KEY", "priv-secret");
  const take = make();
  const before = kernelOctets();
  // snmpd serves a value that is up to 3 s old.
  await vi.waitFor(
    async () => {
      const sample = await take();
      expect(sample.width).toBe(width);
      expect(BigInt.asUintN(width, BigInt(sample.outOctets) - before)).toBeLessThanOrEqual(kernelOctets() - before);
    },
    { timeout: 20_000, interval: 250 },
  );
});

test.concurrent.each([
  ["a wrong community", () => v2c("wrong-secret"), /No answer/],
  ["a wrong key", () => v3("wrong-secret"), /Cannot poll/],
  ["a view without interfaces", () => v2c("narrow-secret", { interface: "1" }), /no counters/],
  ["an unknown interface", () => v2c("wide-secret", { interface: "lo0" }), /no interface "lo0". The nearest is "lo"/],
  [
    "a name that two ports share",
    () => v2c("wide-secret", { interface: "twin" }),
    /9003 \("left"\) and 9004 .* ifIndex/,
  ],
  ["an unset variable", () => sampler({ community: { env: "NO_SUCH_VARIABLE" } }), /NO_SUCH_VARIABLE holds no secret/],
])("%s is explained, without the secret", async (_, make, words) => {
  vi.stubEnv("PRIV_KEY", "priv-secret");
  const { message } = await make()().catch((error) => error);
  expect(message).toMatch(words);
  expect(message).not.toContain("-secret");
});

test("a port is told from its layer, a padded name is found, and dead 64-bit counters give way", async () => {
  const [shared, padded, zeroed, frozen] = ["Te0/1", "padded", "zeroed", "frozen"].map((name) =>
    v2c("wide-secret", { interface: name }),
  );
  expect(await shared()).toMatchObject({
    inOctets: "7",
    warning: expect.stringMatching(/Several.*9001.*Polling 9002/),
  });
  expect(await padded()).toMatchObject({ inOctets: "9", warning: null });
  expect(await zeroed()).toMatchObject({ width: 32, inOctets: "100" });
  const widths = [];
  while (widths.length < 5) widths.push((await frozen()).width);
  expect(widths).toEqual([64, 64, 64, 32, 32]);
});

test.each([
  ["dies after it has moved", "1 2 2 2 2 2 2 2", "1 2 3 4 5 6 7 8", "bllbbbdd"],
  ["comes back, and dies again", "1 2 2 2 2 2 2 8 8 8 8 8 8", "1 2 3 4 5 6 7 8 9 10 11 12 13", "bllbbbdllbbbd"],
  ["is on a link that falls idle", "1 3 3 3 3 3 3 3", "1 2 3 3 3 3 3 3", "blllllll"],
  ["died before this leader began", "2 2 2 2 2", "1 2 3 4 5", "bbbdd"],
  ["is on a link that has long been idle", "2 2 2 2 2", "2 2 2 2 2", "bblll"],
  ["is cached for longer", "1 2 2 2 5 5 5 8", "1 2 3 4 5 6 7 8", "bllbllbl"],
])("a 64-bit counter that %s is live, behind or dead, polled every 100 s", (_, wide, narrow, expected) => {
  const judge = deathWatch();
  const narrows = narrow.split(" ");
  const seen = wide.split(" ").map((value, index) => judge(value, narrows[index], index * 100_000)[0]);
  expect(seen.join("")).toBe(expected);
});

test.each([
  ["stopped at its limit", 2 ** 32 - 1, 10_000, 1e10],
  ["wrapped", 1e10 % 2 ** 32, 10_000, 1e10],
  ["in Mbit/s", 1000, 1000, 1e9],
  ["in kbit/s", 1e6, 1000, 1e9],
  ["finer than ifHighSpeed", 1_544_000, 2, 1_544_000],
  ["alone", 1e8, 0, 1e8],
  ["alone and stopped", 2 ** 32 - 1, 0, null],
  ["copied into ifHighSpeed", 1e9, 1e9, 1e9],
])("an ifSpeed that is %s", (_, speed, megabits, expected) => expect(speedOf(speed, megabits)).toBe(expected));

test("counters past 2^53 stay exact through a wrap, and a restart is a gap", async () => {
  const take = v2c("wide-secret", { interface: `${SCRIPTED}` });
  const at = (octets) => {
    writeFileSync(`${snmpd.folder}/octets`, `${octets}\n`);
    return take();
  };
  const [first, second, wrapped] = [await at(2n ** 64n - 1001n), await at(2n ** 64n - 1000n), await at(7n)];
  expect(counterStep(first, second).reading.outBytes).toBe(1);
  expect(counterStep(second, wrapped).reading.outBytes).toBe(1007);

  await vi.waitFor(async () => expect((await take()).uptimeTicks).toBeGreaterThan(700), {
    timeout: 20_000,
    interval: 250,
  });
  const last = await take();
  await snmpd.stop();
  await snmpd.start();
  expect(counterStep(last, await at(9n))).toEqual({ kind: "gap", why: "The router restarted." });
});
