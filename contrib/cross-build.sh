#!/bin/bash
# cross-build.sh aarch64 DIR [CMAKE_OPTION...]: on Debian, builds the static DIR/stackshot for that
# processor, with its preloaded libraries in DIR/lib. The compiler and the libraries are unpacked
# into DIR/sysroot, since Debian's cross compilers cannot be installed beside gcc-multilib.
set -euo pipefail
if [[ $# -lt 2 || $1 != aarch64 ]]; then
    echo "usage: contrib/cross-build.sh aarch64 DIR [CMAKE_OPTION...]" >&2
    exit 2
fi
contrib=$(dirname "$(realpath "$0")") out=$(realpath -m "$2")
shift 2
sysroot=$out/sysroot tools=$out/tools
hash cmake make 2>/dev/null || "$contrib/install-packages.sh" build

mapfile -t libraries < <(grep -hoE '^[^# ]+-dev' "$contrib"/packages/{build,package}.txt |
    grep -v dpkg-dev)
"$contrib/unpack-debian.sh" "$tools" host "$(dpkg --print-architecture)" \
    gcc-aarch64-linux-gnu qemu-user &
"$contrib/unpack-debian.sh" "$sysroot" "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" arm64 \
    "${libraries[@]}"
wait $!

# Each tool runs from wherever it is: the tree, or this machine.
mkdir -p "$out/bin"
for tool in aarch64-linux-gnu-{gcc,ar,ranlib,strip,objcopy,objdump} qemu-aarch64; do
    cat >"$out/bin/$tool.new" <<SCRIPT
#!/bin/bash
export LD_LIBRARY_PATH=$(printf %q "$tools/usr/lib/$(uname -m)-linux-gnu")
export QEMU_LD_PREFIX=$(printf %q "$sysroot") PATH=$(printf %q "$tools/usr/bin"):/usr/bin:/bin
exec $tool $([[ $tool != *gcc ]] || printf %q "--sysroot=$sysroot") "\$@"
SCRIPT
    install -C -m 755 "$out/bin/$tool.new" "$out/bin/$tool"
    rm "$out/bin/$tool.new"
done

cmake -S "$contrib/.." -B "$out/build" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER="$out/bin/aarch64-linux-gnu-gcc" -DCMAKE_SYSROOT="$sysroot" \
    -DCMAKE_CROSSCOMPILING_EMULATOR="$out/bin/qemu-aarch64" \
    -DCMAKE_LIBRARY_ARCHITECTURE=aarch64-linux-gnu -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY \
    -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY -DBUILD_TESTING=OFF -DSTACKSHOT_STATIC=ON "$@"
cmake --build "$out/build" --parallel "$(nproc)" \
    --target stackshot-static stackshot-origins stackshot-locks
install "$out/build/packaging/stackshot" "$out/stackshot"
cp -r "$out/build/lib" "$out/"
echo "Built $out/stackshot"
