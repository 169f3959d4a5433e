import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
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
