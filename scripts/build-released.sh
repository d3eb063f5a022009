#!/usr/bin/env bash
# Builds the sidecar of the last release from git, and prints its path. A build that is there already is reused.
set -euo pipefail
cd "$(dirname "$0")/.."

RELEASE=c9ffb49
folder=$PWD/target/released-$RELEASE
if [[ ! -x $folder/a2a-sidecar ]]; then
  source=$(mktemp -d)
  trap 'rm -rf "$source"' EXIT
  git archive "$RELEASE" | tar -x -C "$source"
  (cd "$source" && cargo build --quiet --locked --package a2a-sidecar --target-dir "$folder/build")
  mv "$folder/build/debug/a2a-sidecar" "$folder/"
  rm -rf "$folder/build"
fi
echo "$folder/a2a-sidecar"
