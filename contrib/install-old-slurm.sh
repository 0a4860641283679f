#!/bin/bash
# Unpacks Slurm 20.11, from Debian 11's packages, and prints the folder, for STACKSHOT_SLURM.
# It installs nothing: the tests mount these files over the system's, in a namespace of their own.
set -euo pipefail
directory=${XDG_CACHE_HOME:-$HOME/.cache}/stackshot/slurm-20.11

if [[ ! -d $directory ]]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    mkdir -p "$work/lists/partial"
    # shellcheck disable=SC2016 # apt expands it
    mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    echo "deb $mirror bullseye main" >"$work/sources.list"
    options=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Acquire::Languages=none
        -o APT::Sandbox::User="$(id -un)")
    cd "$work"
    apt-get "${options[@]}" update >&2
    for package in slurm-client slurmctld slurmd slurm-wlm-basic-plugins; do
        apt-get "${options[@]}" download "$package/bullseye" >&2
        dpkg-deb --extract "$package"_20.11.*.deb root
    done
    mkdir -p "$(dirname "$directory")"
    mv root "$directory"
fi
echo "$directory"
