#!/bin/sh
# make.sh PROGRAM: writes MACHINE.tar, with PROGRAM and the kernel's core of it; compress it with xz.
# PROGRAM is tests/targets/cores/scenes.c, built with -O2 -g -static, and for aarch64 with
# -mbranch-protection=standard. Needs the core_pattern "core".
set -eu
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cp "$1" "$scratch/scenes"
(
    cd "$scratch"
    # shellcheck disable=SC3045 # dash and busybox have it
    ulimit -c unlimited
    { sleep 3 && echo; } | env -i ./scenes stuck >/dev/null || test -s core
)
tar -C "$scratch" -cf "$(uname -m).tar" scenes core
