"""Boots a minimal Debian from a disk, with systemd as PID 1."""

from collections.abc import Sequence
from pathlib import Path

from ..bench.commands import Failure, run
from ..bench.debian import debian_root
from .guest import boot

# The cloud kernels have NVMe and ext4 built in, so they need no initramfs.
_DISK = "-drive file=disk,format=raw,if=none,id=root,cache=unsafe -device nvme,drive=root,serial=0"
_ARGUMENTS = (
    'root=/dev/nvme0n1 rw init=/lib/systemd/systemd systemd.run="bash /test/main.sh" '
    "systemd.run_success_action=poweroff systemd.run_failure_action=poweroff"
)
_MAIN = """
cd /test
bash -euxo pipefail script.sh >log 2>&1 && touch succeeded
journalctl --no-hostname --output=short-monotonic >journal
"""


def run_in_debian(
    kernel: str, packages: Sequence[str], script: str, files: Sequence[Path], folder: Path
) -> Path:
    """Runs a bash script in /test, beside `files`. Raises Failure if a line of it fails.

    Returns a folder below `folder` with /test and /var, as the guest left them at power-off.
    """
    (folder / "main.sh").write_text(_MAIN)
    (folder / "script.sh").write_text(script)
    run("mke2fs", "-q", "-t", "ext4", "-d", debian_root(packages), folder / "disk", "1G")

    def use_disk(*requests: str) -> None:
        (folder / "requests").write_text("\n".join(requests))
        run("debugfs", "-w", "-f", "requests", "disk", cwd=folder)

    files = [*files, folder / "main.sh", folder / "script.sh"]
    use_disk("mkdir test", "cd test", *(f'write "{file}" {file.name}' for file in files))
    console, _ = boot(kernel, folder, _DISK, _ARGUMENTS)
    results = folder / "results"
    results.mkdir()
    use_disk(f"rdump /test /var {results.name}")
    if not (results / "test/succeeded").exists():
        logs = [results / "test/journal", results / "test/log"]
        ends = [log.read_text(errors="replace")[-6000:] for log in logs if log.exists()]
        raise Failure("\n".join(["the guest's script failed:", console, *ends]))
    return results
