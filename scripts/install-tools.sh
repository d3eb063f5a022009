#!/usr/bin/env bash
# Installs pinned programs from conda-forge, each into .tools/NAME/bin. What is there already is left alone.
#
# Usage: install-tools.sh NAME...
set -euo pipefail
cd "$(dirname "$0")/.."

package() {
  case $1 in
    actionlint) echo actionlint=1.7 ;;
    helm3) echo kubernetes-helm=3.19.0 ;;
    helm4) echo kubernetes-helm=4.2.0 ;;
    node22) echo nodejs=22 ;;
    shellcheck) echo shellcheck=0.11 ;;
    traefik) echo traefik=3.7.1 ;;
    *) echo "install-tools: unknown tool $1" >&2; return 1 ;;
  esac
}

for name; do
  wanted=$(package "$name")
  [[ $(cat ".tools/$name/installed" 2>/dev/null) != "$wanted" ]] || continue
  command -v micromamba >/dev/null || { echo "Install micromamba first: it fetches $wanted." >&2; exit 1; }
  echo "Installing $wanted into .tools/$name"
  rm -rf ".tools/$name"
  micromamba create --quiet --yes --prefix "$PWD/.tools/$name" --override-channels --channel conda-forge "$wanted"
  echo "$wanted" >".tools/$name/installed"
done
