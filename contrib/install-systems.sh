#!/bin/bash
# install-systems.sh: installs, where tests/systems looks for them, the old compiler and the old and
# new C libraries that stackshot is checked against, and Apptainer. Needs micromamba and apt.
set -euo pipefail
directory=${STACKSHOT_SYSTEMS:-${XDG_CACHE_HOME:-$HOME/.cache}/stackshot/systems}
mkdir -p "$directory"

from_conda() {
    micromamba create -q -y -p "$directory/$1" -c conda-forge "${@:2}"
}

# Unpacks packages of another Debian release, and leaves this system's apt as it is.
from_debian() {
    local root=$directory/$1 suite=$2 work mirror package
    work=$(mktemp -d)
    mkdir -p "$work/lists/partial" "$root"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $(
        . /etc/os-release && echo "$VERSION_CODENAME")" | head -1)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
        >"$work/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Dir::State::Status=/dev/null
        -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    (cd "$work" && "${apt[@]}" download "${@:3}")
    for package in "$work"/*.deb; do
        dpkg -x "$package" "$root"
    done
    ln -sfn usr/lib "$root/lib"
    ln -sfn usr/lib64 "$root/lib64"
    rm -rf "$work"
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
once from_debian glibc-2.41 trixie libc6 libc6-dev libgcc-s1 linux-libc-dev
once from_conda apptainer apptainer
