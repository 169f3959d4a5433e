#!/bin/sh
# Builds each release that testing/releases.txt lists into .tools/releases/, from its commit and with its own packages.
set -eu
cd "$(dirname "$0")/.."

while read -r commit; do
  folder=.tools/releases/$commit
  [ ! -e "$folder/dist/cli/main.js" ] || continue
  echo "setup: building the release $commit, to test against" >&2
  git cat-file -e "$commit^{commit}" 2>/dev/null || git fetch --quiet --depth 1 origin "$commit"
  rm -rf "$folder" "$folder.partial"
  mkdir -p "$folder.partial"
  git archive "$commit" | tar -x -C "$folder.partial"
  (cd "$folder.partial" && npm ci --include=dev --ignore-scripts --no-audit --no-fund && npm run build) </dev/null >&2
  mv "$folder.partial" "$folder"
done <testing/releases.txt
