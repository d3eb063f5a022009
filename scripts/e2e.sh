#!/usr/bin/env bash
# Runs the e2e tests, with any further pytest arguments. `make e2e` runs this against a throwaway cluster.
set -euo pipefail
cd "$(dirname "$0")/.."

if (($#)); then exec .venvs/tests/bin/pytest "$@"; fi
# Most of a test's time goes to waiting for the cluster, so there are more workers than cores.
.venvs/tests/bin/pytest tests/e2e --ignore tests/e2e/exclusive -n 5 --dist loadgroup --durations 8
# These replace the operator that the others share.
.venvs/tests/bin/pytest tests/e2e/exclusive --durations 3
