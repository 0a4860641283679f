"""Boots one of Debian's kernels under QEMU, with no network, and runs end-to-end tests in it.

The guest has busybox and Python in its initial RAM disk, and no compiler. It asks the host for
each target program over a virtual serial port: see guest.py.
"""
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("STACKSHOT_VM", ROOT / "build-vm")).resolve()
USERLAND = ("busybox-static", "python3", "util-linux", "libgomp1", "libstdc++6")
MODULES = ("virtio", "virtio_ring", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
           "virtio_console")
QEMU = {"amd64": ("qemu-system-x86_64", "-cpu", "max"),
        "arm64": ("qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on")}
CONSOLES = {"amd64": "ttyS0", "arm64": "ttyAMA0"}
INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /busybox /proc /sys /dev /tmp
/bin/busybox --install -s /busybox
export PATH=/usr/bin:/bin:/busybox CI=1 LANG=C.UTF-8 HOME=/tmp STACKSHOT_BUILD=/build
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm; mount -t devpts pts /dev/pts; chmod 1777 /tmp /dev/shm
ln -s /proc/self/fd /dev/fd; ln -s /busybox/sh /bin/sh
for module in /modules/*; do insmod $module; done
ip link set lo up
cd /tmp
{ sh /script; echo "The guest's status is $?"; } 2>&1 </dev/null | cat
poweroff -f
"""


def unpack(name, suite, architecture, *packages):
    folder = CACHE / name
    subprocess.run([ROOT / "contrib" / "unpack-debian.sh", folder, suite, architecture, *packages],
                   check=True)
    return folder


def archive(folder, output):
    """Appends to an initial RAM disk, which may be several archives."""
    unneeded = ("./usr/share", "./usr/lib/*/gconv", "./usr/lib/*/libcrypto*", "./var")
    pruned = [word for path in unneeded for word in ("-path", path, "-prune", "-o")]
    names = subprocess.check_output(["find", ".", *pruned, "-print0"], cwd=folder)
    with open(output, "ab") as file:
        subprocess.run(["cpio", "-o", "-0", "-H", "newc", "-R", "0:0", "--quiet"], input=names,
                       stdout=file, cwd=folder, check=True)


@dataclass
class Machine:
    suite: str
    architecture: str
    kernel_package: str
    stackshot: Path  # a folder with the static program and its lib
    compiler: tuple

    def unpack(self):
        self.userland = unpack(f"userland-{self.architecture}", "bookworm", self.architecture,
                               *USERLAND)
        self.kernel = unpack(f"{self.suite}-{self.kernel_package}", self.suite, self.architecture,
                             self.kernel_package)

    def write_disk(self, work, script):
        own = work / "root"
        for folder in ("e2e", "vm", "targets", "python"):
            shutil.copytree(ROOT / "tests" / folder, own / ROOT.relative_to("/") / "tests" / folder)
        shutil.copytree(self.stackshot / "lib", own / "build" / "lib")
        shutil.copy(self.stackshot / "stackshot", own / "build")
        (own / "modules").mkdir()
        for index, name in enumerate(MODULES):
            for module in self.kernel.glob(f"**/{name}.ko*"):
                shutil.copy(module, own / "modules" / f"{index}{module.name}")
        (own / "script").write_text(script)
        (own / "init").write_text(INIT)
        subprocess.run(["chmod", "-R", "a+rX,u+x", own], check=True)
        archive(self.userland, work / "disk")
        archive(own, work / "disk")
        return work / "disk"

    def serve(self, port, work, outputs):
        """A request is a line of JSON, and the answer a line with a size and then that much."""
        with port, port.makefile("rwb") as stream:
            for line in stream:
                request, answer = json.loads(line), b""
                if "save" in request:
                    (outputs / Path(request["save"]).name).write_bytes(stream.read(request["size"]))
                elif subprocess.run([*self.compiler, *request["compile"], "-o",
                                     work / "program"]).returncode == 0:
                    answer = (work / "program").read_bytes()
                stream.write(b"%d\n" % len(answer) + answer)
                stream.flush()

    def run(self, script, outputs, seconds, prefix=""):
        """Runs a shell script as root, and returns whether it has succeeded."""
        host_end, guest_end = socket.socketpair()
        with tempfile.TemporaryDirectory() as work, guest_end:
            command = ["timeout", str(seconds), *QEMU[self.architecture], "-smp", "2", "-m", "2G",
                       "-nographic", "-nic", "none", "-no-reboot",
                       "-kernel", next(self.kernel.glob("boot/vmlinuz-*")),
                       "-initrd", self.write_disk(Path(work), script),
                       "-append", f"console={CONSOLES[self.architecture]} quiet panic=-1",
                       "-chardev", f"socket,id=host,fd={guest_end.fileno()}",
                       "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=host"]
            threading.Thread(target=self.serve, args=(host_end, Path(work), outputs),
                             daemon=True).start()
            passed = False
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                  pass_fds=[guest_end.fileno()], text=True,
                                  errors="replace") as qemu:
                for line in qemu.stdout:
                    passed |= line.strip() == "The guest's status is 0"
                    print(prefix + line.rstrip(), flush=True)
            return passed
