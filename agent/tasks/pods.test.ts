import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ownerOf } from "../../base/pod-owner.ts";
import { Pods } from "./pods.ts";

test("a controller's pods share its name, also once their log folders are gone", () => {
  const owners = [
    ["cart-7d9c6b5f4d-x2k8p", "cart"],
    ["kube-proxy-x7k2p", "kube-proxy"],
    ["backup-28456320-b7xzq", "backup"],
    ["train-3-b7xzq", "train"],
    ["db-0", "db"],
    ["web-nginx", "web-nginx"],
  ];
  const folder = mkdtempSync(join(tmpdir(), "rackscope-pods-"));
  for (const [at, [name]] of owners.entries()) mkdirSync(join(folder, `shop_${name}_uid-${at}`));
  mkdirSync(join(folder, "kube-system_etcd-node-1_3e61c214"));
  const pods = new Pods(folder);
  const staticPod = pods.ownerOf("3e61c214");
  rmSync(folder, { recursive: true });
  expect(staticPod).toBe("kube-system/etcd-node-1");
  expect(pods.ownerOf("unknown")).toBeUndefined();
  expect(owners.map((_, at) => pods.ownerOf(`uid-${at}`))).toEqual(owners.map(([, owner]) => `shop/${owner}`));
});

test.each([
  ["a CronJob's runs", "nightly", "nightly-29300160-d4kq9 nightly-29301600-zt72m"],
  ["Kubeflow's workers", "bert-worker", "bert-worker-0 bert-worker-11"],
  ["a JobSet's jobs", "gpt-trainers", "gpt-trainers-0-0-d4kq9 gpt-trainers-0-7-zt72m gpt-trainers-12-3-hh5vc"],
  ["Spark's runs", "daily-join", "daily-join-07c1e5929ab4f3d6-exec-14 daily-join-c40d77929b01e8aa-driver"],
  [
    "a RayJob's runs",
    "sweep",
    "sweep-raycluster-d4kq9-small-group-worker-zt72m sweep-raycluster-hh5vc-head-p8wrn sweep-raycluster-hh5vc-head sweep-l6sjx-a100-worker-p8wrn",
  ],
  ["a Deployment of workers", "mail-worker", "mail-worker-7d9c6b5f4d-x2k8p mail-worker-zt72m"],
])("%s are one workload", (_, owner, pods) => {
  expect([...new Set(pods.split(" ").map(ownerOf))]).toEqual([owner]);
});

test("where the log folders cannot be listed, the links to them name the pods", () => {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-pods-"));
  mkdirSync(join(folder, "containers"));
  symlinkSync("/var/log/pods/shop_db-0_uid-1/postgres/0.log", join(folder, "containers/db-0_shop_postgres-ab.log"));
  const owner = new Pods(join(folder, "pods")).ownerOf("uid-1");
  rmSync(folder, { recursive: true });
  expect(owner).toBe("shop/db");
});
