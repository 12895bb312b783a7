"""Boots one of Debian's kernels in QEMU, from an initramfs that holds just the files asked for."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from ..bench.commands import Failure, run
from ..bench.debian import debian_kernel

KERNELS = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"}

# Where a guest writes its results, apart from the console's noise.
RESULT_PORT = "/dev/ttyS1"

_SHELL_INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
PATH=/bin sh -ex /script >{RESULT_PORT} && echo "script succeeded"
poweroff -f
"""


def boot(kernel: str, folder: Path, devices: str, arguments: str = "") -> tuple[str, str]:
    """Runs QEMU in `folder` until the guest powers off. Returns the console and RESULT_PORT."""
    ports = [folder / "console", folder / "result"]
    # Emulation, because nested KVM is unreliable on the virtual machines that run tests.
    # With a thread for each CPU, one can run stale code while the kernel patches itself, and crash.
    machine = "-accel tcg,thread=single -cpu max -smp 2 -m 2G"
    machine += " -nodefaults -nic none -display none -no-reboot"
    command = ["qemu-system-x86_64", *machine.split(), *devices.split()]
    command += ["-kernel", str(debian_kernel(KERNELS[kernel]))]
    command += ["-append", f"console=ttyS0 quiet panic=-1 no_timer_check {arguments}"]
    for port in ports:
        port.touch()
        command += ["-serial", f"file:{port.name}"]
    try:
        run("timeout", "900", *command, cwd=folder)
    except Failure as failure:
        raise Failure(f"{failure}\n{ports[0].read_text(errors='replace')}") from None
    console, result = (port.read_text(errors="replace") for port in ports)
    return console, result


class Guest:
    """A root file system in the making, for use in a `with` block."""

    def __init__(self, kernel: str) -> None:
        self._kernel = kernel
        self._scratch = tempfile.TemporaryDirectory()
        self._root = Path(self._scratch.name) / "root"
        self.console = ""
        for folder in ("dev", "proc", "run", "sys", "tmp"):
            (self._root / folder).mkdir(parents=True)

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def path(self, inside: str) -> Path:
        """Returns where to put, on the host, the file that the guest will see at `inside`."""
        path = self._root / inside.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def add_program(self, program: Path, inside: str | None = None) -> None:
        """Copies a program, by default into /bin, and the shared libraries that it needs."""
        shutil.copy(program, self.path(inside or f"/bin/{program.name}"))
        # ldd fails on a static program, which needs nothing.
        libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        for library in re.findall(r"(/\S+) \(0x", libraries):
            # The guest's loader knows nothing of the host's own library folders.
            folder = "/lib64" if library.startswith("/lib64/") else "/lib/x86_64-linux-gnu"
            shutil.copy(library, self.path(f"{folder}/{Path(library).name}"))

    def run_script(self, script: str) -> str:
        """Boots into a busybox script, and returns its output. Raises Failure if a line fails."""
        self.add_program(Path("/bin/busybox"))
        self.path("/script").write_text(script)
        self.path("/init").write_text(_SHELL_INIT)
        self.path("/init").chmod(0o755)
        run("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs", cwd=self._root)
        self.console, output = boot(self._kernel, self._root.parent, "-initrd initramfs")
        if "script succeeded" not in self.console:
            raise Failure(f"the guest's script failed:\n{self.console}{output}")
        return output
