import functools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from ..bench.commands import FORERUN, REPOSITORY, Word, run
from ..bench.service import Cgroup, Daemon

# Enough samples in a short time, whatever they cost.
FAST = ("--frequency", "1000", "--cpu-budget", "100%")

SOURCES = REPOSITORY / "tests/programs/targets"
_BUILDS = tempfile.TemporaryDirectory()


@functools.cache
def spinner(function: str, source: str = "spin.c") -> Path:
    """A program that spends in `function` as many milliseconds of CPU time as it is given."""
    program = Path(_BUILDS.name) / function
    flags = "-std=gnu23 -O2 -g -fpseudo-probe-for-profiling -static -fuse-ld=lld".split()
    run("clang-22", *flags, f"-Dspin={function}", SOURCES / source, "-o", program)
    return program


def forerun(*arguments: Word) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([FORERUN, *arguments], capture_output=True, text=True, timeout=60)


class DaemonTest(unittest.TestCase):
    """Has a folder, and a cgroup that its daemons sample."""

    def setUp(self) -> None:
        if os.geteuid() != 0:
            self.assertNotIn("CI", os.environ, "the daemon's tests need root")
            self.skipTest("the daemon's tests need root")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        self.sampled = self.enterContext(Cgroup())

    def start(self, *options: Word, wrapper: tuple[Word, ...] = ()) -> Daemon:
        return self.enterContext(Daemon(self.folder, self.sampled, *options, wrapper=wrapper))

    def install(self, function: str, name: str) -> Path:
        """Copies a spinner into the folder."""
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(spinner(function), self.folder / name))

    def run_sampled(self, *command: Word) -> str:
        return run(*self.sampled.entering(*command), cwd=self.folder)

    def start_sampled(self, *command: Word) -> "subprocess.Popen[str]":
        """Returns once the spinner in `command` has started."""
        process = self.sampled.start(*command, cwd=self.folder, stdout=subprocess.PIPE)
        assert process.stdout and process.stdout.readline() == "started\n"
        return process

    def samples(self, daemon: Daemon, function: str) -> int:
        """Of that spinner, by the daemon's latest status."""
        notes = run("llvm-readelf-22", "--notes", spinner(function))
        binaries = daemon.status()["binaries"]
        return sum(binary["samples"] for binary in binaries if binary["build_id"] in notes)

    def count(self, function: str, *sources: Path, program: Path | None = None) -> int:
        """The function's total in the program's profile, by default in its spinner's."""
        selection: list[Word] = [*(sources or [self.folder / "store"]), "--binary"]
        flags = "-o - --format text --csspgo-preinliner=0 --gen-cs-nested-profile=0".split()
        text = run(FORERUN, "export", *selection, program or spinner(function), *flags)
        return sum(map(int, re.findall(rf"(?m)^\[.*main:\d+ @ {function}\]:(\d+)", text)))

    def assert_profiled(self, daemon: Daemon, function: str, milliseconds: int) -> None:
        """For a daemon that ran FAST. A busy machine can delay it, or the timer."""
        self.assertGreater(self.samples(daemon, function), milliseconds / 3, daemon.status())
        self.assertLess(self.samples(daemon, function), milliseconds * 1.5, daemon.status())
        self.assertGreater(self.count(function), 0)
