#!/bin/bash
# install-pythons.sh [VERSION...]: installs conda-forge's builds of CPython where the tests look for
# them. 3.14t is a free-threaded one. Without versions, one for each way of keeping frames.
set -euo pipefail
directory=${STACKSHOT_PYTHONS:-${XDG_CACHE_HOME:-$HOME/.cache}/stackshot/pythons}
(($#)) || set -- 3.6 3.9 3.10 3.12 3.14t 3.15

if ! command -v micromamba >/dev/null; then
    echo "Without micromamba, the tests will sample only the system's Python." >&2
    exit
fi
for version in "$@"; do
    [[ -x $directory/$version/bin/python ]] && continue
    packages=("python=${version%t}")
    [[ $version == *t ]] && packages+=(python-freethreading)
    echo "Installing Python $version in $directory"
    micromamba create -q -y -p "$directory/$version" -c conda-forge "${packages[@]}"
done
