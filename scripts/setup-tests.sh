#!/usr/bin/env bash
# Installs what the tests need: a venv in .venvs/ for each pinned list, and tests/js/node_modules.
# What is up to date is left alone. With --lock, first pins tests/requirements*.in into the .txt files.
set -euo pipefail
cd "$(dirname "$0")/.."

for program in python3 npm; do
    command -v "$program" >/dev/null || { echo "The tests need $program on PATH." >&2; exit 1; }
done
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { echo "The tests need Python 3.11 or later." >&2; exit 1; }

uv=$(command -v uv || echo .venvs/uv/bin/uv)
if [ ! -x "$uv" ]; then
    python3 -m venv .venvs/uv
    .venvs/uv/bin/pip install --quiet uv==0.14.0
fi

if [ "${1:-}" = --lock ]; then
    for wanted in tests/requirements*.in; do
        "$uv" pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
            "$wanted" --output-file "${wanted%.in}.txt"
    done
fi

for pinned in tests/requirements*.txt; do
    name=$(basename "$pinned" .txt)
    name=${name#requirements}
    venv=.venvs/${name#-}
    [ -n "$name" ] || venv=.venvs/tests
    cmp -s "$pinned" "$venv/installed.txt" && continue
    echo "Installing $pinned into $venv"
    "$uv" venv --quiet --allow-existing --python "$(command -v python3)" "$venv"
    "$uv" pip sync --quiet --python "$venv/bin/python" "$pinned"
    cp "$pinned" "$venv/installed.txt"
done

if ! cmp -s tests/js/package-lock.json tests/js/node_modules/.installed.json; then
    echo "Installing tests/js"
    npm ci --prefix tests/js --loglevel error
    cp tests/js/package-lock.json tests/js/node_modules/.installed.json
fi
