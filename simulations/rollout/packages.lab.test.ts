// One host goes through docs/install.md, an upgrade and a removal, in that order.
import { mkdirSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFailed, test, vi } from "vitest";
import { openLab } from "../lab/lab.ts";
import { bootContainer, buildPackages, manualSteps, shell } from "./container.fixture.ts";

const AGENTS = "/usr/lib/rackscope-agent/bin/rackscope";
const ENVIRONMENT = "RACKSCOPE_SERVER=tls://nats1.example.com RACKSCOPE_CREDS=rackscope-access/operator/ada.creds";
const POD = "5e1c0a52-7d3b-4f60-9a41-c2b8e6d97f13";
// The switch is a namespace with an lldpd of its own, and sends to whoever connects.
const NETWORK = `
echo "127.0.0.1 nats1.example.com" >>/etc/hosts
ip netns add switch
ip link add eth0 type veth peer Ethernet7 netns switch
ip address add 10.77.0.2/24 dev eth0 && ip link set eth0 up && ip route add default via 10.77.0.1
ip -n switch address add 10.77.0.1/24 dev Ethernet7 && ip -n switch link set Ethernet7 up
printf '%s\\n' 'configure system hostname tor-r12' 'configure lldp portidsubtype ifname' 'configure lldp tx-interval 1' >/run/switch.conf
switch() { systemd-run --quiet -p NetworkNamespacePath=/run/netns/switch "$@"; }
switch unshare --mount sh -c 'mount -t sysfs sysfs /sys && mount -o remount,rw /proc/sys; echo 1 >/proc/sys/net/ipv4/ip_forward; exec lldpd -d -u /run/switch.socket -O /run/switch.conf'
switch socat TCP-LISTEN:5000,fork SYSTEM:'while head -c 20000 /dev/zero; do sleep 0.02; done'
systemctl restart lldpd
timeout 60 sh -c 'until lldpcli show neighbors | grep -q tor-r12; do sleep 0.2; done'`;
// As the kubelet leaves them.
const POD_LOGS = `
install -d -m 750 /var/log/pods && mkdir -p /var/log/pods/shop_cart-7d9c6b5f4d-x2k8p_${POD}/app /var/log/containers
ln -s /var/log/pods/shop_cart-7d9c6b5f4d-x2k8p_${POD}/app/0.log /var/log/containers/cart-7d9c6b5f4d-x2k8p_shop_app-0a.log`;

const soon = (check) => vi.waitFor(check, { timeout: 90_000, interval: 250 });
let lab;
let host;
let capture;
let nextRelease;

const ask = async (words) => JSON.parse(await host.sh(`${ENVIRONMENT} rackscope ${words} --json`));
const untilAlive = () => soon(async () => expect(await ask("hosts")).toMatchObject({ status: "alive" }));
const showJournalOnFailure = () => onTestFailed(async () => console.error(await host.sh("journalctl -n 60")));

beforeAll(async () => {
  lab = openLab();
  const keys = join(lab.folder, "gnupg");
  mkdirSync(keys, { mode: 0o700 });
  vi.stubEnv("GNUPGHOME", keys);
  lab.defer(() => shell([], "gpgconf --kill gpg-agent"));
  await shell([], "gpg --batch --passphrase '' --quick-generate-key packager@example.com rsa2048 sign");
  const booted = bootContainer(lab, "systemd", "node001").then(async (container) => {
    await container.sh(NETWORK + POD_LOGS);
    return container;
  });
  [host] = await Promise.all([booted, buildPackages(join(lab.folder, "1"), "--sign", "packager@example.com")]);
  // It is built beside the first tests, and the upgrade's test reports a failure.
  nextRelease = buildPackages(join(lab.folder, "2"), "--format", "deb", "--release", "2");
  const settled = nextRelease.catch(() => {});
  lab.defer(() => settled);
}, 600_000);
afterAll(() => lab?.close());

test("the packages are signed and small, and each rpm holds what its deb does", async () => {
  const here = (script) => shell([], `cd ${lab.folder}/1\n${script}`);
  await here("gpg --verify SHA256SUMS.asc && sha256sum --check SHA256SUMS");
  const rpm = `rpm --dbpath ${lab.folder}/rpmdb`;
  await here(`gpg --armor --export >../key.asc && ${rpm} --import ../key.asc`);
  expect((await here(`${rpm} --checksig *.rpm`)).match(/signatures OK/g)).toHaveLength(2);
  for (const file of readdirSync(join(lab.folder, "1")).filter((name) => name.includes("agent"))) {
    expect(statSync(join(lab.folder, "1", file)).size).toBeLessThan(45e6);
  }
  for (const name of ["rackscope-agent", "rackscope-coordinator"]) {
    const ofDeb = await here(`dpkg-deb --raw-extract ${name}_*.deb ../${name} && cd ../${name}
      find etc usr -type f -exec sha256sum {} + | awk '{ print "/" $2, $1 }' | sort >../sums
      find etc usr -type f -printf '/%p %M\\n' | sort | join - ../sums && sort DEBIAN/conffiles`);
    const ofRpm = await here(`${rpm} -qp --qf '[%{FILENAMES} %{FILEMODES:perms} %{FILEDIGESTS}\\n]' ${name}-*.rpm |
      grep ' -r' | sort && ${rpm} -qp --configfiles ${name}-*.rpm | sort`);
    expect(ofRpm.split("\n")).toEqual(ofDeb.split("\n"));
    expect(ofRpm.includes("libduckdb")).toBe(name === "rackscope-coordinator");
  }
});

test("the manual's steps bring up a host with no Node, and a capture names a unit and a pod", async () => {
  showJournalOnFailure();
  await host.sh("! command -v node && cp /lab/1/*.deb .");
  for (const step of ["The keys", "NATS", "The coordinator", "Each host"]) {
    for (const block of manualSteps("install.md", step)) await host.sh(block);
  }
  await untilAlive();
  const port = { interface: "eth0", switch: "tor-r12", switchPort: "Ethernet7" };
  expect(await ask("hosts")).toMatchObject({ host: "node001", rack: "tor-r12", ports: [port] });

  const fetch = "socat -u TCP:10.77.0.1:5000 /dev/null";
  await host.sh(`systemd-run --quiet --unit=backup ${fetch}
    systemd-run --quiet --slice=kubepods-pod${POD.replaceAll("-", "_")} ${fetch}
    systemd-run --quiet --unit=render-7 ${fetch}
    printf '%s\\n' 'sites: { here: 10.77.0.2/32, there: 10.77.0.1/32 }' >>/etc/rackscope/rackscope.yaml
    printf '%s\\n' 'names: { cgroup: "/system.slice/render-{id}.service", task: "render:{id}" }' >>/etc/rackscope/rackscope.yaml`);
  await soon(async () => {
    capture = await ask("capture tor-r12 --buckets 500");
    const busy = capture.tasks.filter(({ ingressBytes }) => ingressBytes >= 20_000).map(({ task }) => task);
    expect(busy).toEqual(expect.arrayContaining(["systemd:backup.service", "k8s:shop/cart", "render:7"]));
  });
  expect(capture).toMatchObject({ ports: [port], cause: { kind: "request", by: "operator ada" } });
}, 300_000);

test("run by root, the doctor says what the service lacks", async () => {
  const lines = (await host.sh(`${AGENTS} doctor --json`)).split("\n").map((line) => JSON.parse(line));
  const checks = Object.fromEntries(lines.map(({ check, status, message }) => [check, `${status} ${message}`]));
  expect(checks).toMatchObject({
    rack: expect.stringMatching(/^ok .*tor-r12/),
    ports: expect.stringContaining("port Ethernet7"),
    names: expect.stringMatching(/^warn /),
    pods: expect.stringMatching(/^ok /),
    nats: expect.stringMatching(/^ok /),
  });
});

test("the agent's package alone samples, analyzes and asks, and says what needs the other", async () => {
  const agents = (words) => host.sh(`${ENVIRONMENT} ${AGENTS} ${words}`);
  await agents("sample --buckets 50 --out own.samples");
  expect(JSON.parse(await agents("analyze own.samples --json")).ports).toMatchObject([{ interface: "eth0" }]);
  // With a flag first, every command is loaded.
  expect(JSON.parse(await agents(`--json show ${capture.captureId}`)).tasks).toEqual(capture.tasks);
  await expect(agents("coordinator --creds /etc/rackscope/coordinator.creds --listen 127.0.0.1:0")).rejects.toThrow(
    "Install the package rackscope-coordinator.",
  );
});

test("the agent takes up a new key without a restart", async () => {
  showJournalOnFailure();
  const pid = () => host.sh("systemctl show --value -p MainPID rackscope-agent");
  const before = await pid();
  await host.sh(`install -m 640 -g rackscope-agent "$(rackscope credentials rotate agent node001)" /etc/rackscope/agent.creds
    rackscope credentials revoke --old agent node001
    cp rackscope-access/server/accounts.conf /etc/nats/rackscope/ && systemctl reload nats-server`);
  await soon(async () => expect(await host.sh("journalctl -u rackscope-agent")).toContain("reconnected to NATS"));
  expect(await pid()).toBe(before);
});

test("the coordinator reloads on a host with no /bin/kill", async () => {
  showJournalOnFailure();
  const reloads = async () =>
    Number(await host.sh("journalctl -u rackscope-coordinator | grep -c 'configuration reloaded'"));
  const before = await reloads();
  await host.sh("test ! -e /bin/kill && systemctl reload rackscope-coordinator");
  await soon(async () => expect(await reloads()).toBe(before + 1));
});

test("an upgrade restarts both, and keeps the configuration and the store", async () => {
  showJournalOnFailure();
  await nextRelease;
  const settings = () => host.sh("tail -n +1 /etc/rackscope/*");
  const pids = async () => (await host.sh("systemctl show --value -p MainPID 'rackscope-*.service'")).split(/\s+/);
  const [before, oldPids] = [await settings(), await pids()];
  await host.sh(
    "touch /var/lib/rackscope-agent/kept /var/lib/rackscope-coordinator/kept && apt-get install /lab/2/*.deb",
  );
  await untilAlive();
  expect(await settings()).toBe(before);
  expect((await pids()).filter((pid) => pid !== "0" && !oldPids.includes(pid))).toHaveLength(2);
  await host.sh("ls /var/lib/rackscope-agent/kept /var/lib/rackscope-coordinator/kept");
  expect((await ask(`show ${capture.captureId}`)).tasks).toEqual(capture.tasks);
}, 300_000);

test("removal leaves nothing attached", async () => {
  showJournalOnFailure();
  // The ledger's programs are attached all the time. A cgroup's and an interface's are both held by a link.
  const held = `cat /proc/$(systemctl show --value -p MainPID rackscope-agent)/fdinfo/*`;
  await soon(async () => expect(await host.sh("bpftool cgroup show /sys/fs/cgroup")).toContain("ingress"));
  const programs = [...new Set((await host.sh(held)).match(/(?<=^prog_id:\s+)\d+/gm))];
  const loaded = () =>
    host.sh(`for id in ${programs.join(" ")}; do bpftool prog show id $id 2>/dev/null || true; done`);
  expect(await loaded()).toMatch(/sched_cls/);
  for (const block of manualSteps("install.md", "Upgrading and removing").slice(-1)) await host.sh(block);
  await soon(async () => expect(await loaded()).toBe(""));
  const left = "tc filter show dev eth0 ingress; ls -d /usr/bin/rackscope /usr/lib/rackscope* 2>/dev/null || true";
  expect(await host.sh(left)).toBe("");
  expect(await host.sh("cat /etc/rackscope/agent.env")).toContain("\nRACKSCOPE_SERVER=");
});
