#!/usr/bin/env bash
# Checks that `cargo install` of the sidecar, from this checkout and from its git URL, gives a binary that serves
# the example from another directory. Arguments go to `cargo install`: --debug --target-dir target is much faster.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cargo install --locked --root "$work/from-path" --path sidecar "$@"
cargo install --locked --root "$work/from-git" --git "file://$PWD" a2a-sidecar "$@"
for root in "$work"/from-*; do
  A2A_BIN_DIR=$root/bin .venvs/tests/bin/pytest -q tests/examples/test_echo.py
done
