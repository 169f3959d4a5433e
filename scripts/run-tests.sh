#!/bin/sh
# Runs every test: the lab's as root, and the rest as whoever asked. Arguments go to vitest.
set -eu
cd "$(dirname "$0")/.."
vitest=node_modules/vitest/vitest.mjs

[ "$(id -u)" != 0 ] || exec node $vitest run "$@"

status=0
node $vitest run --project unit --passWithNoTests "$@" || status=1
echo "The lab's tests make network namespaces and load BPF programs, so they run through sudo." >&2
# With no cache, root leaves no files of its own in node_modules.
sudo env "PATH=$PATH" "CI=${CI:-}" "EPISODES=${EPISODES:-}" "QUIET_SECONDS=${QUIET_SECONDS:-}" \
  node $vitest run --project 'lab*' --passWithNoTests --no-cache "$@" ||
  status=1
exit $status
