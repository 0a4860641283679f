#!/bin/bash
# Installs what building needs, builds build/stackshot, and profiles a demo with it.
set -euo pipefail
cd "$(dirname "$0")/.."

contrib/install-packages.sh build || echo "Trying to build with what is here." >&2
# A build directory that exists keeps its settings.
[[ -e build/CMakeCache.txt ]] || settings=(-DBUILD_TESTING=OFF)
cmake -S . -B build "${settings[@]}"
cmake --build build --parallel "$(nproc)" --target stackshot demo manual

printf '\n$ build/stackshot -- build/demo\n'
build/stackshot -- build/demo
