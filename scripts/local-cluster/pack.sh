#!/usr/bin/env bash
# Makes an image from this machine's own files, since the local cluster can pull no base image.
#
# Usage: pack.sh NAME:TAG [SOURCE | SOURCE=TARGET]... [-- ENTRYPOINT...]
# The shared libraries that the files need come along.
set -euo pipefail

name=$1
shift
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

while (($#)) && [[ $1 != -- ]]; do
  source=${1%%=*} target=$root/${1#*=}
  mkdir -p "${target%/*}"
  if [[ -d $source ]]; then
    mkdir -p "$target"
    # Timestamps are kept, or Python would distrust its compiled files.
    tar -C "$source" --exclude='*.a' --exclude='llvmjit*' --exclude=bitcode --exclude=test -cf - . | tar -C "$target" -xf -
  else
    cp -L --preserve=timestamps "$source" "$target"
  fi
  shift
done
(($# == 0)) || shift

# ldd fails for scripts and static programs, which need nothing.
{ find "$root" -type f \( -perm -u+x -o -name '*.so' \) -exec ldd {} + 2>/dev/null || true; } |
  awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' | sort -u |
  xargs -r cp -L --parents -t "$root"
mkdir -p "$root/tmp"
chmod -R a+rX "$root"
chmod 1777 "$root/tmp"
"$(dirname "$0")/main.sh" pack-image "$name" "$root" "$@"
