#!/bin/sh
# Runs a real Slurm and a real kubelet, with the node in a QEMU guest. It needs root. Run `npm test` once first.
# Arguments go to vitest, such as -t Slurm.
set -eu
cd "$(dirname "$0")/.."
if [ ! -x .tools/kube/bin/kubelet ] || [ ! -x .tools/kube/bin/helm ]; then
  command -v micromamba >/dev/null || { echo "Install micromamba, so that Kubernetes can come from conda-forge." >&2 && exit 1; }
  micromamba create -y -q -p "$PWD/.tools/kube" -c conda-forge \
    kubernetes-server kubernetes-node kubernetes-client kubernetes-helm etcd
fi
command -v buildah >/dev/null || apt-get install -y -qq --no-install-recommends buildah
sh scripts/build-root.sh cluster
sh scripts/build-root.sh image
npm run -s build
exec npx vitest run --config simulations/rollout/vitest.config.mjs "$@"
