// A control plane in the head container, and a kubelet with containerd on the node.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { initAuthority } from "../../transport/access/authority.ts";
import { HEAD, NODE } from "./node.fixture.ts";

/** The API server has its Service's own address, so that pods reach it with no kube-proxy. */
const API = "10.96.0.1";
export const PODS = "10.88.0.0/24";

export async function startKubernetes(lab, head, node) {
  await initAuthority(join(lab.folder, "kube"), [API]);
  const tokens = { admin: randomUUID(), kubelet: randomUUID() };
  const write = (name, content) =>
    writeFileSync(join(lab.folder, "kube", name), typeof content === "string" ? content : JSON.stringify(content));
  write("tokens.csv", `${tokens.admin},admin,1,system:masters\n${tokens.kubelet},system:node:node001,2,system:nodes\n`);
  for (const [name, token] of Object.entries(tokens)) {
    write(`${name}.conf`, {
      clusters: [{ name, cluster: { server: `https://${API}`, "certificate-authority": "/etc/kube-ca.pem" } }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      "current-context": name,
    });
  }
  write("kubelet.yaml", {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    cgroupDriver: "systemd",
    runtimeRequestTimeout: "10m",
    makeIPTablesUtilChains: false,
    localStorageCapacityIsolation: false,
  });
  const ipam = { type: "host-local", subnet: PODS, routes: [{ dst: "0.0.0.0/0" }] };
  write("cni.conflist", { cniVersion: "1.0.0", name: "pods", plugins: [{ type: "bridge", isGateway: true, ipam }] });

  await head.sh(`cd /lab/kube && cp server/ca.pem /etc/kube-ca.pem && install -D admin.conf /root/.kube/config
    ln -s /kube/bin/kubectl /kube/bin/helm /usr/bin/
    ip address add ${API}/32 dev lo && ip route add ${PODS} via ${NODE}
    start() { name=$1 && shift && systemd-run --quiet --same-dir --unit=$name -p Restart=always /kube/bin/$name "$@"; }
    start etcd --data-dir=/run/etcd
    start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --secure-port=443 --advertise-address=${HEAD} \\
      --tls-cert-file=server/server.pem --tls-private-key-file=server/server.key --token-auth-file=tokens.csv \\
      --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --service-cluster-ip-range=10.96.0.0/24 \\
      --service-account-issuer=https://${API} --service-account-key-file=server/server.pem \\
      --service-account-signing-key-file=server/server.key
    until kubectl get namespace default; do sleep 2; done
    start kube-scheduler --kubeconfig=admin.conf --leader-elect=false --secure-port=0
    start kube-controller-manager --kubeconfig=admin.conf --leader-elect=false --secure-port=0 \\
      --root-ca-file=server/ca.pem --node-monitor-grace-period=30m`);
  await node.sh("mkdir -p /etc/cni/net.d");
  await node.put("/etc/kube-ca.pem", "/etc/kube-ca.pem");
  await node.put("/lab/kube/cni.conflist", "/etc/cni/net.d/pods.conflist");
  for (const name of ["kubelet.conf", "kubelet.yaml"]) await node.put(`/lab/kube/${name}`, `/etc/${name}`);
  await node.sh(`cat >/etc/containerd/config.toml <<'TOML'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/plain:1"
cni = { bin_dir = "/usr/lib/cni" }
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { SystemdCgroup = true } }
TOML
    systemctl start containerd
    systemd-run --quiet --unit=kubelet -p Restart=always kubelet --kubeconfig=/etc/kubelet.conf --config=/etc/kubelet.yaml`);
}
