#!/bin/bash
# install-systems.sh: installs, where tests/systems looks for them, the old compiler and the old and
# new C libraries that stackshot is checked against, and Apptainer. Needs micromamba and apt.
set -euo pipefail
directory=${STACKSHOT_SYSTEMS:-${XDG_CACHE_HOME:-$HOME/.cache}/stackshot/systems}
mkdir -p "$directory"

from_conda() {
    micromamba create -q -y -p "$directory/$1" -c conda-forge "${@:2}"
}

from_debian() {
    local root=$directory/$1 folder
    "$(dirname "$0")/unpack-debian.sh" "$root" "$2" amd64 "${@:3}"
    for folder in lib lib64; do
        [[ -e $root/$folder ]] || ln -s "usr/$folder" "$root/$folder"
    done
}

once() {
    local name=$2
    [[ -e $directory/$name/installed ]] && return
    echo "Installing $name in $directory"
    "$@"
    touch "$directory/$name/installed"
}

once from_conda glibc-2.17 sysroot_linux-64=2.17
once from_conda glibc-2.28 sysroot_linux-64=2.28 gcc_impl_linux-64=8 \
    libunwind elfutils jansson zlib liblzma-devel ncurses
once from_debian glibc-2.41 trixie libc6-dev
once from_conda apptainer apptainer
