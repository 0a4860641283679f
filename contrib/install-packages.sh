#!/bin/bash
# install-packages.sh LIST...: installs what is missing of contrib/packages/LIST.txt, with apt or
# dnf. Says first what it will do, and starts no server. Fails if a package is still missing.
set -euo pipefail
lists=$(dirname "$0")/packages

# Prints a column of the lists; a line with one name has it in both.
names() {
    local column=$1 list apt dnf
    shift
    for list in "$@"; do
        while read -r apt dnf; do
            [[ -z $apt || $apt == \#* ]] && continue
            [[ $column == apt ]] && dnf=
            [[ $dnf == - ]] || echo "${dnf:-$apt}"
        done <"$lists/$list.txt"
    done | sort -u
}

apt_has() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }
dnf_has() { rpm -q --quiet "$1" || rpm -q --quiet --whatprovides "$1"; }

# Runs as root. Debian starts a server as it installs it, unless policy-rc.d forbids that, and
# enables it for the next boot.
apt_install() {
    local policy=/usr/sbin/policy-rc.d package offered=() before status=0
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq || true
    for package in "$@"; do
        if [[ $(LC_ALL=C apt-cache policy "$package") == *Candidate:\ [0-9]* ]]; then
            offered+=("$package")
        fi
    done
    if [[ ! -e $policy ]]; then
        trap 'rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' >$policy
        chmod 755 $policy
    fi
    before=$(enabled_units)
    apt-get install -y -qq --no-install-recommends "${offered[@]}" </dev/null || status=$?
    comm -13 <(echo "$before") <(enabled_units) |
        { grep -E '^(mariadb|mysql|postgresql|redis|memcached|nginx|slurm|munge)' || true; } |
        xargs -r systemctl disable || true
    return $status
}

enabled_units() {
    { find /etc/systemd/system -path '*.wants/*' -printf '%f\n' 2>/dev/null || true; } | sort -u
}

# RHEL and its kin keep headers in CRB (once PowerTools), and libunwind in EPEL.
is_enterprise_linux() { [[ $manager == dnf && $(rpm --eval '%{?rhel}') ]]; }

extra_repositories() {
    dnf repolist --all -q | awk '{ print $1 }' |
        { grep -Eix 'epel|crb|powertools|ol[0-9]+_(codeready_builder|developer_EPEL)|codeready-builder-for-rhel-[0-9]+-([a-z0-9_]+-)(rhui-)?rpms' || true; }
}

name_repositories() {
    is_enterprise_linux || return 0
    echo "Some come from the EPEL and CRB repositories. Root enables those with:"
    echo "    dnf install epel-release && crb enable"
    echo "RHEL itself has no epel-release: see https://docs.fedoraproject.org/en-US/epel/getting-started/"
}

# Runs as root. strict=0 goes on past a package that the distribution lacks.
dnf_install() {
    local repositories=()
    if is_enterprise_linux; then
        if [[ $(extra_repositories) != *[Ee][Pp][Ee][Ll]* ]]; then
            echo "Adding the EPEL repository."
            dnf install -y epel-release || true
        fi
        mapfile -t repositories < <(extra_repositories)
        echo "Using, for this installation, the repositories: ${repositories[*]:-no others}"
    fi
    dnf install -y --setopt=strict=0 ${repositories[@]+"${repositories[@]/#/--enablerepo=}"} "$@"
}

find_missing() {
    local package
    missing=()
    for package in $(names "$manager" "$@"); do
        "${manager}_has" "$package" || missing+=("$package")
    done
}

if command -v apt-get >/dev/null; then
    manager=apt
elif command -v dnf >/dev/null; then
    manager=dnf
else
    echo "Neither apt nor dnf is here. Install the like of: $(names apt "$@" | xargs)" >&2
    exit 1
fi

if [[ ${1-} == --as-root ]]; then
    "${manager}_install" "${@:2}"
    exit
fi

find_missing "$@"
((${#missing[@]})) || exit 0
sudo=()
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "Missing, and only root can install them: ${missing[*]}" >&2
        name_repositories >&2
        exit 1
    fi
    sudo=(sudo)
fi
echo "Installing with ${sudo[*]:+sudo }$manager, without starting any server: ${missing[*]}"
"${sudo[@]}" bash "$0" --as-root "${missing[@]}" || true
find_missing "$@"
if ((${#missing[@]})); then
    echo "Could not install: ${missing[*]}" >&2
    name_repositories >&2
    exit 1
fi
