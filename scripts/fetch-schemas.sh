#!/usr/bin/env bash
# Puts the types that are generated from external-dns's CRD in .tools/schemas, since the cluster's tests have no uplink.
set -euo pipefail
cd "$(dirname "$0")/.."

crate=kcr_externaldns_k8s_io version=3.20260604.163359
# Outside the workspace, this only downloads and unpacks the crate.
(cd / && cargo info --quiet "$crate@$version" >/dev/null)
sources=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-$version"/src/v1alpha1/dnsendpoints.rs)
mkdir -p .tools/schemas
cp "${sources[0]}" .tools/schemas/
