#!/bin/sh
# Places pods with a real kube-scheduler, kube-apiserver and etcd, all on loopback. Run `npm run build:ts` first.
set -eu
cd "$(dirname "$0")/.."
PATH="$PATH:$PWD/.tools/kube/bin"
for program in etcd kube-apiserver kube-scheduler; do
  command -v "$program" >/dev/null && continue
  if ! command -v micromamba >/dev/null; then
    echo "$program is missing. Put it on PATH, or install micromamba so that it can come from conda-forge." >&2
    exit 1
  fi
  micromamba create -y -q -p "$PWD/.tools/kube" -c conda-forge kubernetes-server etcd
done
exec npx vitest run --config scripts/kube/vitest.config.mjs
