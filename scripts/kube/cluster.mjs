// A Kubernetes control plane on loopback. Its nodes are API objects with no kubelet, so pods are bound but never run.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { openSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { createServer } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { vi } from "vitest";
import { parse, stringify } from "yaml";
import { initAuthority } from "../../transport/access/authority.ts";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  server.close();
  return port;
}

/** `children` gets each process as it starts, for the caller to stop. */
export async function startCluster(folder, extenderUrl, children) {
  const file = (name, text) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const start = (program, flags) => {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    children.push(spawn(program, args, { stdio: ["ignore", "ignore", openSync(join(folder, `${program}.log`), "w")] }));
  };
  const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const [port, token] = [await freePort(), randomUUID()];
  const server = `https://127.0.0.1:${port}`;
  const tls = await initAuthority(join(folder, "tls"), ["127.0.0.1"]);

  start("etcd", {
    "data-dir": join(folder, "etcd"),
    "listen-client-urls": etcd,
    "advertise-client-urls": etcd,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
  });
  start("kube-apiserver", {
    "etcd-servers": etcd,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "tls-cert-file": tls.cert,
    "tls-private-key-file": tls.key,
    "token-auth-file": file("tokens.csv", `${token},admin,1,system:masters\n`),
    "service-account-issuer": server,
    "service-account-key-file": tls.cert,
    "service-account-signing-key-file": tls.key,
    "service-cluster-ip-range": "10.0.0.0/24",
    // Both wait for controllers that do not run here.
    "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
  });

  async function api(path, body) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const options = { method: body ? "POST" : "GET", headers, ca: readFileSync(tls.ca) };
    const [response] = await once(request(`${server}/api/v1/${path}`, options).end(JSON.stringify(body)), "response");
    const answer = await json(response);
    if (response.statusCode >= 300) throw new Error(answer.message);
    return answer;
  }
  await vi.waitFor(() => api("namespaces/default"), { timeout: 120_000, interval: 250 });

  const kubeconfig = stringify({
    clusters: [{ name: "test", cluster: { server, "certificate-authority": tls.ca } }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  });
  const config = parse(readFileSync(new URL("../../deploy/kube-scheduler.yaml", import.meta.url), "utf8"));
  config.clientConnection.kubeconfig = file("kubeconfig", kubeconfig);
  config.extenders[0].urlPrefix = extenderUrl;
  return {
    api,
    startScheduler: () =>
      start("kube-scheduler", { config: file("scheduler.yaml", stringify(config)), "secure-port": 0 }),
  };
}
