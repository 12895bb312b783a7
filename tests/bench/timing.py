"""Comparing speeds on a machine whose own speed drifts.

The rivals are live processes that take turns on one CPU, a few milliseconds each, so that they all
meet the same conditions. One such race gives one paired measurement.
"""

import hashlib
import os
import random
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .commands import Failure, Word

_TURN_SECONDS = 0.01
_ALL_CPUS = sorted(os.sched_getaffinity(0))
RACE_CPU = _ALL_CPUS[-1]
SPARE_CPUS = _ALL_CPUS[:-1] or _ALL_CPUS


class Rival:
    """A process that runs only during its turns, and is killed on leaving the `with` block."""

    def __init__(
        self,
        binary: Path,
        arguments: Sequence[Word],
        cwd: Path,
        rounds: int,
        env: Mapping[str, str] = {},
    ) -> None:
        self.cpu_seconds = 0.0
        self.wall_seconds = 0.0  # Of its turns: unlike CPU time, this always includes interrupts.
        self._scratch = tempfile.TemporaryDirectory()
        # A fresh copy lands on other physical pages, so that their luck averages out over races.
        copy = shutil.copy(binary, self._scratch.name)
        self._output = Path(self._scratch.name) / "output"
        with self._output.open("wb") as output, _on_race_cpu():
            self.process = subprocess.Popen(
                [copy, *arguments], cwd=cwd, env={**env, "ROUNDS": str(rounds)}, stdout=output
            )
            self.process.send_signal(signal.SIGSTOP)
        self._exit_notice = os.pidfd_open(self.process.pid)

    def __enter__(self) -> "Rival":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._exit_notice)
        self._scratch.cleanup()

    def output_digest(self) -> bytes:
        return hashlib.sha256(self._output.read_bytes()).digest()

    def take_turn(self) -> bool:
        """Returns whether the process has more to do."""
        pid = self.process.pid
        start = time.perf_counter()
        os.kill(pid, signal.SIGCONT)
        ended, _, _ = select.select([self._exit_notice], [], [], _TURN_SECONDS)
        os.kill(pid, signal.SIGSTOP)
        self.wall_seconds += time.perf_counter() - start
        if ended:
            _, status, usage = os.wait4(pid, 0)
            self.process.returncode = os.waitstatus_to_exitcode(status)
            self.cpu_seconds = usage.ru_utime + usage.ru_stime
        return not ended


@contextmanager
def _on_race_cpu() -> Iterator[None]:
    os.sched_setaffinity(0, [RACE_CPU])
    try:
        yield
    finally:
        os.sched_setaffinity(0, _ALL_CPUS)


def shuffled(names: Collection[str]) -> list[str]:
    """An order to start rivals in: with a fixed one, a place's advantage would not average out."""
    return random.sample(list(names), len(names))


def race(rivals: Mapping[str, Rival]) -> None:
    """Runs the rivals to their end, and checks that they succeed and print the same."""
    running = list(rivals.values())
    with _on_race_cpu():
        while running:
            running = [rival for rival in running if rival.take_turn()]
    first = next(iter(rivals))
    for name, rival in rivals.items():
        if rival.process.returncode != 0:
            raise Failure(f"{name} ended with status {rival.process.returncode}")
        if rival.output_digest() != rivals[first].output_digest():
            raise Failure(f"{name} and {first} printed different results")


def cpu_times(
    binaries: Mapping[str, Path], arguments: Sequence[Word], cwd: Path, races: int, rounds: int = 1
) -> dict[str, list[float]]:
    """Races builds of one program, and returns each build's CPU seconds in each race."""
    times: dict[str, list[float]] = {name: [] for name in binaries}
    for _ in range(races):
        with ExitStack() as stack:
            rivals = {
                name: stack.enter_context(Rival(binaries[name], arguments, cwd, rounds))
                for name in shuffled(binaries)
            }
            race(rivals)
        for name, rival in rivals.items():
            times[name].append(rival.cpu_seconds)
    return times


def rounds_lasting(seconds: float, binary: Path, arguments: Iterable[Word], cwd: Path) -> int:
    """Returns the $ROUNDS that keep a workload busy for about this long."""
    with subprocess.Popen([binary, *arguments], cwd=cwd, stdout=subprocess.DEVNULL) as process:
        _, _, usage = os.wait4(process.pid, 0)
    one_round: float = usage.ru_utime + usage.ru_stime
    return max(1, round(seconds / one_round))
