#!/bin/bash
# unpack-debian.sh DIR SUITE ARCH PACKAGE...: unpacks Debian's packages, and all that they depend
# on, into DIR. It needs no root and installs nothing. For the SUITE "host" it takes what this
# machine lacks in order to run them. Packages that DIR has been given before cost nothing.
set -euo pipefail
root=$(realpath -m "$1") suite=$2 architecture=$3
shift 3
done_mark=$root/var/unpacked/$(echo "$suite $architecture $*" | cksum | cut -d' ' -f1)
[[ ! -e $done_mark ]] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial "$root"/var/{unpacked,lib/dpkg}
if [[ $suite == host ]]; then
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    cp /var/lib/dpkg/status "$work"
fi
touch "$work/status"
# shellcheck disable=SC2016 # apt's own variable
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $(
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" 'Component: main' | sed -n 1p)
echo "deb [arch=$architecture] $mirror $suite main" >"$work/sources.list"
apt=(apt-get -qq -o "Dir::State::status=$work/status" -o "Dir::State::lists=$work/lists"
    -o "Dir::State::extended_states=$work/extended" -o "Dir::Cache=$work"
    -o "Dir::Etc::sourcelist=$work/sources.list" -o Dir::Etc::sourceparts=/dev/null
    -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true -o Acquire::Languages=none
    -o Acquire::GzipIndexes=false -o Acquire::Retries=3)
echo "Unpacking $* ($suite, $architecture) into $root"
"${apt[@]}" --error-on=any update
"${apt[@]}" install --download-only --no-install-recommends "$@" >/dev/null

find "$work/archives" -name '*.deb' -print0 | xargs -0 -r -P "$(nproc)" -I{} dpkg-deb -x {} "$root"
find "$work/archives" -name '*.deb' -printf 'Status: install ok installed\n' \
    -exec dpkg-deb -f {} Package Version Source Architecture Maintainer Description \; \
    -printf '\n' >>"$root/var/lib/dpkg/status"
# An absolute link would lead out of the tree.
find "$root" -type l -lname '/*' -printf '%p %l\n' | while read -r link destination; do
    ln -sfnr "$root$destination" "$link"
done
touch "$done_mark"
