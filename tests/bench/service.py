"""A real `forerun daemon` that samples only a cgroup made for it."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from .commands import FORERUN, Failure, Word, run

Value = TypeVar("Value")

# Generous, for a machine that is busy with other work.
PATIENCE_SECONDS = 60


def wait_for(condition: Callable[[], Value | None], what: str) -> Value:
    """Returns the first result that is true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.01)
    return result


class Cgroup:
    """A new cgroup. Leaving its `with` block kills what runs in it, and removes it."""

    def __init__(self, path: Path | None = None) -> None:
        if path:
            path.mkdir()
        else:
            root = run("findmnt", "-fnt", "cgroup2", "-o", "TARGET").strip()
            path = Path(tempfile.mkdtemp(prefix="forerun-", dir=root))
        self.path = path
        self._children: list[subprocess.Popen[str]] = []

    def __enter__(self) -> "Cgroup":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        for folder, _folders, _files in os.walk(self.path, topdown=False):
            os.rmdir(folder)

    def entering(self, *command: Word) -> list[Word]:
        """Returns a command that runs this one in the cgroup."""
        return ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', self.path, *command]

    def start(self, *command: Word, **options: Any) -> "subprocess.Popen[str]":
        self._children.append(subprocess.Popen(self.entering(*command), text=True, **options))
        return self._children[-1]

    def kill(self) -> None:
        for child in self._children:
            child.kill()  # It may not have entered yet.
        (self.path / "cgroup.kill").write_text("1")
        while self._children:
            self._children.pop().__exit__(None, None, None)
        wait_for(self.is_empty, "killed processes to end")

    def is_empty(self) -> bool:
        return "populated 0" in (self.path / "cgroup.events").read_text()

    def pids(self) -> list[int]:
        return list(map(int, (self.path / "cgroup.procs").read_text().split()))

    def cpu_seconds(self) -> float:
        return int((self.path / "cpu.stat").read_text().split()[1]) / 1e6


def resident_bytes(pid: int, field: str = "Rss") -> int:
    """Adds up a field of a process's mappings, but for those of BPF maps."""
    total = 0
    with suppress(FileNotFoundError, ProcessLookupError):
        smaps = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
        for title, size in re.findall(rf"(?ms)^([0-9a-f]+-[^\n]*).*?^{field}: +(\d+)", smaps):
            total += 0 if title.endswith("bpf-map") else 1024 * int(size)
    return total


def _descriptors_with(pid: int, field: str) -> list[dict[str, str]]:
    descriptors = []
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            descriptors.append(dict(re.findall(r"(?m)^(\w+):\s+(\d+)", info.read_text())))
    return [fields for fields in descriptors if field in fields]


def descriptor_facts(pid: int, field: str) -> list[int]:
    """Returns a field of fdinfo for each of a process's descriptors that has it."""
    return [int(fields[field]) for fields in _descriptors_with(pid, field)]


def _bpf_bytes(pid: int) -> int:
    """A map that two programs share has two descriptors, and counts once."""
    sizes = {
        (fields.get("map_id"), fields.get("prog_id")): int(fields["memlock"])
        for fields in _descriptors_with(pid, "memlock")
    }
    return sum(sizes.values())


@contextmanager
def _listening_as_systemd() -> Iterator[tuple[str, list[str]]]:
    """Gives a value for $NOTIFY_SOCKET, and a list that grows by the lines sent there."""
    lines: list[str] = []
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:

        def listen() -> None:
            while message := listener.recv(4096):
                lines.extend(message.decode().splitlines())

        listener.bind("")
        thread = threading.Thread(target=listen)
        thread.start()
        try:
            yield f"@{listener.getsockname()[1:].decode()}", lines
        finally:
            listener.shutdown(socket.SHUT_RD)
            thread.join()


class Daemon:
    """Ready once constructed, and stopped on leaving the `with` block.

    `folder` gets its store, its log and its configuration file, unless that exists.
    """

    def __init__(
        self, folder: Path, sampled: Cgroup, *options: Word, wrapper: Sequence[Word] = ()
    ) -> None:
        self.store = folder / "store"
        self.config = folder / "forerun.conf"
        self.config.touch()
        self._log = folder / "log"
        command: list[Word] = [FORERUN, "daemon", "--config", self.config, "--store", self.store]
        command += ["--cgroup", sampled.path]
        with ExitStack() as stack, self._log.open("a") as log:
            self.cgroup = stack.enter_context(Cgroup())
            address, self.notices = stack.enter_context(_listening_as_systemd())
            self.process = self.cgroup.start(
                *wrapper,
                *command,
                *options,
                env={**os.environ, "NOTIFY_SOCKET": address},
                stderr=log,
            )
            self.wait_for_notice("READY=1")
            # A wrapper may have forked.
            self.pid = next(pid for pid in self.cgroup.pids() if descriptor_facts(pid, "prog_id"))
            self._cleanup = stack.pop_all()

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def log(self) -> str:
        return self._log.read_text()

    def wait_for(self, condition: Callable[[], Value | None], what: str) -> Value:
        def check() -> Value | None:
            result = condition()
            if not result and self.process.poll() is not None:
                raise Failure(f"the daemon ended before {what}:\n{self.log()}")
            return result

        return wait_for(check, what)

    def wait_for_notice(self, notice: str, count: int = 1) -> None:
        self.wait_for(lambda: self.notices.count(notice) >= count, notice)

    def status(self) -> dict[str, Any]:
        return dict(json.loads((self.store / "status.json").read_text()))

    def snapshots(self) -> list[Path]:
        return sorted(self.store.glob("snapshots/*.frs"))

    def reload(self) -> dict[str, Any]:
        """Returns its status, which is then up to date."""
        count = self.notices.count("READY=1")
        os.kill(self.pid, signal.SIGHUP)
        self.wait_for_notice("READY=1", count + 1)
        return self.status()

    def take_snapshot(self) -> Path:
        known = set(self.snapshots())
        os.kill(self.pid, signal.SIGUSR1)
        return self.wait_for(lambda: set(self.snapshots()) - known, "a snapshot").pop()

    def stop(self) -> int:
        os.kill(self.pid, signal.SIGTERM)
        self.wait_for(lambda: self.process.poll() is not None, "it stopped")
        return self.process.returncode

    def memory_bytes(self) -> int:
        """As the kernel tells it: with BPF and the code reader, but without a profile's builder."""
        total = resident_bytes(self.pid) + _bpf_bytes(self.pid)
        for child in set(self.cgroup.pids()) - {self.pid}:
            with suppress(ProcessLookupError):
                size = resident_bytes(child, "Pss")
                if os.getpriority(os.PRIO_PROCESS, child) == os.getpriority(os.PRIO_PROCESS, 0):
                    total += size
        return total
