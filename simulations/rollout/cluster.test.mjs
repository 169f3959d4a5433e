// `npm run test:cluster`. NATS, the coordinator, slurmctld and Kubernetes' control plane run in a container. The node
// is a guest, which runs the agent's deb beside slurmd, and then the chart under a kubelet.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { adviceEvent } from "../../scheduler/events.fixture.ts";
import { openLab } from "../lab/lab.ts";
import { bootContainer, buildPackages, manualSteps } from "./container.fixture.ts";
import { PODS, startKubernetes } from "./kubernetes.fixture.ts";
import { bootNode, buildImages, HEAD, NODE } from "./node.fixture.ts";

const SERVER = "RACKSCOPE_SERVER=tls://nats1.example.com";
const FETCH = `cat </dev/tcp/${HEAD}/5000 >/dev/null`;

const soon = (check) => vi.waitFor(check, { timeout: 1_200_000, interval: 3000 });
let lab;
let head;
let node;

const operator = (words) =>
  head.sh(`${SERVER} RACKSCOPE_CREDS=rackscope-access/operator/ada.creds rackscope ${words} --json`);
const ask = async (words) => JSON.parse(await operator(words));
const documentsIn = (text) => text.split("\n").map((line) => JSON.parse(line));
const follow = async (page, heading) => {
  for (const block of manualSteps(page, heading)) await head.sh(block);
};
/** The ledger's. The guest's kernel is from before TCX, so they would outlive their agent. */
const filters = () => node.sh("tc filter show dev eth0 ingress; tc filter show dev eth0 egress");

/** The start is well ahead, since the guest is slow. */
async function tasksIn(rack) {
  const { tasks } = await ask(
    `capture ${rack} --interval 10ms --buckets 300 --at ${new Date(Date.now() + 10_000).toISOString()}`,
  );
  return tasks.filter(({ ingressBytes }) => ingressBytes >= 2000);
}

beforeAll(async () => {
  lab = openLab();
  await buildPackages(join(lab.folder, "packages"), "--format", "deb");
  const flags = [`--bind-ro=${PACKAGE_ROOT}/.tools/kube:/kube`, "systemd.mask=containerd.service"];
  [head] = await Promise.all([bootContainer(lab, "cluster", "head", ...flags), buildImages(lab)]);
  node = await bootNode(lab, head);
  await head.sh(`cp /lab/packages/*.deb . && useradd -m -u 1500 ada
    systemd-run --quiet socat TCP-LISTEN:5000,fork SYSTEM:'while head -c 4000 /dev/zero; do sleep 0.5; done'`);
  for (const step of ["The keys", "NATS", "The coordinator"]) await follow("install.md", step);
  await head.sh(`echo 'sites: { here: [${NODE}/32, ${PODS}], there: ${HEAD}/32 }' >>/etc/rackscope/rackscope.yaml`);
});
afterAll(() => lab?.close());

describe("Slurm", () => {
  // Slurm prefers hot1. It has no slurmd, so a job that lands there never runs.
  const CONFIG = `ClusterName=test
SlurmctldHost=head
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmdParameters=config_overrides
SlurmdTimeout=0
MessageTimeout=60
BatchStartTimeout=300
ReturnToService=2
ProctrackType=proctrack/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
NodeName=node001 CPUs=8 Weight=10
NodeName=hot1 NodeAddr=127.0.0.2 CPUs=8 Weight=1 State=CLOUD
NodeName=spare[1-2] NodeAddr=127.0.0.[3-4] CPUs=8 Weight=20 State=CLOUD
PrivateData=cloud
SuspendTime=86400
SuspendProgram=/bin/true
ResumeProgram=/bin/true
ResumeTimeout=3600
PartitionName=all Nodes=ALL Default=YES`;
  const asAda = (script) => head.sh(`cd /home/ada && runuser -u ada -- sh -ec '${script}' 2>&1`);
  const jobOf = async (output) => {
    const text = await head.sh(`scontrol show job ${/Submitted batch job (\d+)/.exec(output)[1]}`);
    return Object.fromEntries(Array.from(text.matchAll(/(\w+)=(\S*)/g), ([, key, value]) => [key, value]));
  };

  beforeAll(async () => {
    await head.sh(`echo '${CONFIG}' >/etc/slurm/slurm.conf && systemctl restart slurmctld`);
    await node.put("/etc/slurm/slurm.conf", "/etc/slurm/slurm.conf");
    await node.put("rackscope-access/agent/node001.creds", "/tmp/creds");
    await node.sh(`install -m 640 -g rackscope-agent /tmp/creds /etc/rackscope/agent.creds
      printf '%s\\n' ${SERVER} RACKSCOPE_RACK=r1 >>/etc/rackscope/agent.env
      touch /etc/slurm/cgroup.conf && systemctl start munge slurmd rackscope-agent`);
    await soon(async () => expect(await ask("hosts")).toMatchObject({ host: "node001", status: "alive" }));
    await head.sh(`cd /home/ada && printf '%s\\n' '#!/bin/bash' '${FETCH}' >fit.sh
      printf '%s\\n' '#!/bin/sh' 'exec env -i /bin/bash -c "${FETCH}"' >bare.sh
      printf '%s\\n' '#!/bin/sh' '#SBATCH --job-name=train --exclude=spare1' 'sleep 600' >train.sh`);
  });
  afterAll(async () => {
    await head.sh("scancel --user=ada");
    await node.sh("systemctl kill --signal=KILL slurmd; systemctl stop rackscope-agent; rm /etc/rackscope/agent.creds");
  });

  test("a job, an array and a job with no environment are named as squeue has them", async () => {
    await asAda("sbatch -w node001 -J solo fit.sh; sbatch -w node001 --array=0-1 fit.sh; sbatch -w node001 bare.sh");
    await soon(async () => {
      const jobs = (await head.sh("squeue -h -t running -o '%A %i %u/%j'")).split("\n").map((row) => row.split(" "));
      expect(jobs.map(([, listed]) => listed)).toEqual(expect.arrayContaining(["1", "2_0", "2_1"]));
      expect(jobs).toHaveLength(4);
      const named = (await tasksIn("r1")).filter(({ task }) => task.startsWith("slurm:"));
      expect(named.map(({ task, alias, workload, user }) => [task, alias, workload, user]).sort()).toEqual(
        jobs
          .map(([id, listed, name]) => [`slurm:${id}`, listed === id ? undefined : listed, `slurm:${name}`, "ada"])
          .sort(),
      );
    });
    await head.sh("scancel --user=ada");
  });

  test("after advice, a job avoids a rack with a login node in it, and is never refused for that", async () => {
    const before = await jobOf(await asAda("sbatch train.sh"));
    await soon(async () => expect(await head.sh(`squeue -h -j ${before.JobId} -o %N`)).toBe("hot1"));

    // The advice is staged: one guest cannot congest a rack.
    const events = {
      hot: adviceEvent("hot", { "slurm:ada/train": 1 }, { nodes: ["hot1.example.com", "login1"], id: "hot:1" }),
      cold: adviceEvent("cold", {}, { nodes: ["spare1", "spare2"], id: "cold:1" }),
    };
    for (const [rack, event] of Object.entries(events)) {
      writeFileSync(join(lab.folder, "event"), event);
      await head.sh(`cd /usr/lib/rackscope-coordinator && bin/node --input-type=module -e '
        const { openConnection } = await import("./dist/transport/connection.js");
        const link = await openConnection({ server: "tls://nats1.example.com", creds: "/etc/rackscope/coordinator.creds" });
        await link.nats.request("${SUBJECTS.reports(rack)}", (await import("node:fs")).readFileSync("/lab/event"), { timeout: 30000 });
        await link.close();'`);
    }

    await head.sh("install -o ada rackscope-access/operator/ada.creds /home/ada/");
    const withCreds = (script) => asAda(`export ${SERVER} RACKSCOPE_CREDS=ada.creds; ${script}`);
    expect(await withCreds("rackscope advice --workload slurm:ada/train --format slurm 2>/dev/null")).toBe("hot1");
    await soon(async () => {
      const wrapped = await jobOf(await withCreds("rackscope sbatch --hold train.sh --json -V"));
      expect(wrapped.ExcNodeList).toBe("hot1,spare1");
    });
    await soon(async () => {
      const job = await jobOf(await withCreds("rackscope sbatch --comment train.sh -Hx spare2 train.sh"));
      expect(job).toMatchObject({ Comment: "train.sh", ExcNodeList: "hot1,spare2" });
    });
    expect((await jobOf(await withCreds("rackscope sbatch --hold -N3 train.sh"))).ExcNodeList).toBe("spare1");
    expect((await jobOf(await asAda("rackscope sbatch --hold train.sh"))).ExcNodeList).toBe("spare1");

    await follow("scheduler.md", "For every job");
    const plain = await soon(async () => {
      const job = await jobOf(await asAda("sbatch --hold train.sh"));
      expect(job.ExcNodeList.split(",").sort()).toEqual(["hot1", "spare1"]);
      return job;
    });
    await head.sh(`scontrol release ${plain.JobId}`);
    await soon(async () => expect(await head.sh(`squeue -h -j ${plain.JobId} -o '%T %N'`)).toBe("RUNNING node001"));
    for (const flags of ["-N3", "-n24", "-w hot1", "-J other"]) {
      expect((await jobOf(await asAda(`sbatch --hold ${flags} train.sh`))).ExcNodeList).toBe("spare1");
    }
    // The hook tells the user whenever it adds nodes.
    expect(await asAda("sbatch --hold -J train : -J train train.sh")).toMatch(/^Submitted batch job \d+$/);
  });

  test("stopping the service leaves nothing attached", async () => {
    await soon(async () => expect(await filters()).toContain("bpf"));
    await node.sh("systemctl stop rackscope-agent");
    expect(await filters()).toBe("");
  });
});

describe("Kubernetes", () => {
  const CHART = "/usr/lib/rackscope-coordinator/deploy/kubernetes/chart";
  const helm = (settings) =>
    head.sh(
      `helm upgrade --install rackscope ${CHART} -n rackscope --set server=tls://${HEAD},image=localhost/rackscope:1,${settings}`,
    );

  beforeAll(async () => {
    // There is no cluster DNS here.
    await head.sh(`rackscope credentials init nats1.example.com ${HEAD}`);
    await follow("install.md", "NATS");
    await startKubernetes(lab, head, node);
    await soon(() => head.sh("kubectl label node node001 topology.kubernetes.io/rack=k7"));
    await follow("kubernetes.md", "The Secrets");
  });

  test("the chart's agent enrols as its node, finds its rack, and names pods and the node's users", async () => {
    await helm("coordinator.replicas=0");
    // In the image, this uid is _chrony.
    const uid = 100;
    const user = await node.sh(`id -nu ${uid}`);
    expect(user).not.toBe("_chrony");
    const container = { name: "app", image: "localhost/plain:1", command: ["bash", "-c", FETCH] };
    const pod = { securityContext: { runAsUser: uid }, automountServiceAccountToken: false, containers: [container] };
    const labels = { app: "cart" };
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
    const cart = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "cart" }, spec };
    await head.sh(`echo '${JSON.stringify(cart)}' | kubectl apply -f -`);

    await soon(async () => expect(await ask("hosts")).toMatchObject({ host: "node001", rack: "k7", status: "alive" }));
    await soon(async () =>
      expect(await tasksIn("k7")).toContainEqual(expect.objectContaining({ task: "k8s:default/cart", user })),
    );
    await soon(async () =>
      expect(documentsIn(await operator("wan --by user,task"))).toContainEqual(
        expect.objectContaining({ task: "k8s:default/cart", user }),
      ),
    );
    const jwt = /^eyJ[\w-]+\.([\w-]+)/m.exec(await node.sh("cat /var/lib/rackscope/enrolled.creds"))[1];
    const claims = JSON.parse(Buffer.from(jwt, "base64url"));
    expect(claims.nats.sub.allow).toEqual(["rackscope.host.node001.>"]);
    expect(claims.exp - claims.iat).toBeLessThanOrEqual(86_400);
  });

  test("the deb's service can name that kubelet's pods too, though it may not list their logs", async () => {
    expect(await node.sh("stat -c '%a %U' /var/log/pods")).toBe("750 root");
    expect(documentsIn(await node.sh("rackscope doctor --json 2>/dev/null || true"))).toContainEqual(
      expect.objectContaining({ check: "pods", status: "ok", message: "Each of 3 pods has its name." }),
    );
  });

  test("the chart's coordinator and extender start, and answer", async () => {
    await helm("coordinator.replicas=1,extender.enabled=true");
    const get = (part, port, path, header = "") =>
      head.sh(`ip=$(kubectl -n rackscope get pod -l app.kubernetes.io/name=rackscope-${part} -o jsonpath='{..podIP}')
        printf 'GET ${path} HTTP/1.0\\r\\nHost: pod\\r\\n${header}\\r\\n' | socat -t 60 - TCP:$ip:${port},shut-none`);
    const encoded = await head.sh(
      "kubectl -n rackscope get secret rackscope-coordinator -o jsonpath='{.data.read-token}'",
    );
    const bearer = `Authorization: Bearer ${Buffer.from(encoded, "base64")}\\r\\n`;
    await soon(async () => expect(await get("coordinator", 9470, "/api/v1/hosts", bearer)).toContain('"rack":"k7"'));
    await soon(async () => expect(await get("extender", 9471, "/healthz")).toContain('"following":true'));
  });

  test("uninstalling the chart leaves nothing attached", async () => {
    await soon(async () => expect(await filters()).toContain("bpf"));
    await head.sh("helm uninstall rackscope -n rackscope");
    await soon(async () => expect(await head.sh("kubectl -n rackscope get pods -o name")).toBe(""));
    expect(await filters()).toBe("");
  });
});
