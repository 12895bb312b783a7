"""What the daemon's benchmark samples.

Usage: python3 -m tests.bench.loads NAME SCRATCH
A load prints a line once it is under way, and then one for each process that it runs.
"""

import itertools
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from .builds import Builder
from .commands import Word, run
from .service import Cgroup
from .workloads import DEFAULT_PROGRAMS, WORKLOADS

_CPUS = len(os.sched_getaffinity(0))

# About a millisecond.
_LUA_WORK = """
local words = {}
for i = 1, 500 do words[i] = string.format("%x", i * 7919 % 1009):reverse() end
table.sort(words)
local _ = table.concat(words, " "):gsub("%a+", string.upper)
"""


def programs() -> list[tuple[Builder, Path]]:
    builders = [Builder.of(WORKLOADS[name]) for name in DEFAULT_PROGRAMS]
    return [(builder, builder.with_probes()) for builder in builders]


def _lua() -> Path:
    return Builder.of(WORKLOADS["lua"]).with_probes()


def _new_builds(binary: Path, folder: Path) -> Iterator[Path]:
    """Copies with build ids of their own."""
    notes = run("llvm-readelf-22", "--notes", binary)
    build_id = bytes.fromhex(re.findall(r"Build ID: (\w+)", notes)[0])
    for number in itertools.count():
        copy = folder / f"{binary.name}{number}"
        copy.write_bytes(binary.read_bytes().replace(build_id, os.urandom(len(build_id))))
        copy.chmod(0o755)
        yield copy


def _report() -> None:
    print(flush=True)


def _stay() -> NoReturn:
    _report()
    os.wait()
    sys.exit("a process of the load has ended")


def _repeat(commands: Sequence[Sequence[Word]], most_per_second: float) -> None:
    """Keeps up to one more process than there are CPUs."""
    _report()
    start = time.monotonic()
    for count, command in enumerate(itertools.cycle(commands)):
        time.sleep(max(0, start + count / most_per_second - time.monotonic()))
        os.posix_spawnp(command[0], tuple(command), os.environ)
        if count >= _CPUS and os.wait()[1] != 0:
            sys.exit("a process of the load has failed")
        _report()


def _busy(_: Path) -> None:
    every = programs()
    for builder, binary in itertools.islice(itertools.cycle(every), max(_CPUS, len(every))):
        command = [binary, *builder.workload.training]
        environment = {"ROUNDS": str(10**9)}
        subprocess.Popen(command, cwd=builder.tree, env=environment, stdout=subprocess.DEVNULL)
    _stay()


def _processes(scratch: Path) -> None:
    """They stand in a ring of pipes, and each works when it holds one of the tokens."""
    script = f"while io.read(1) do for _ = 1, 5 do {_LUA_WORK} end io.write('x'):flush() end"
    builds = list(itertools.islice(_new_builds(_lua(), scratch), 100))
    source, ring_end = os.pipe()
    for number in range(1000):
        next_source, sink = os.pipe() if number < 999 else (-1, ring_end)
        subprocess.Popen([builds[number % len(builds)], "-e", script], stdin=source, stdout=sink)
        os.close(source)
        source = next_source
        if sink != ring_end:
            os.close(sink)
    os.write(ring_end, b"x" * _CPUS)
    _stay()


def _execs(_: Path) -> None:
    others = [["sh", "-c", ":"], ["sort", "-o", "/dev/null", __file__], ["true"]]
    _repeat([[_lua(), "-e", _LUA_WORK], *others], 500)


def _compiles(_: Path) -> None:
    source = Path(__file__).parent / "drivers/rounds.c"
    _repeat([["clang-22", "-O2", "-c", source, "-o", "/dev/null"]], 10**6)


def _churn(scratch: Path) -> None:
    """Each second a new build runs briefly in a new cgroup. It is deleted half a minute later."""
    every = programs()
    sources = [(builder, _new_builds(binary, scratch)) for builder, binary in every]
    own = Path(os.environ["SAMPLED_CGROUP"])
    recent: list[Path] = []
    _report()
    for count, (builder, builds) in enumerate(itertools.cycle(sources)):
        recent.append(next(builds))
        with Cgroup(own / f"job{count}") as job:
            command = [recent[-1], *builder.workload.training]
            job.start(*command, cwd=builder.tree, stdout=subprocess.DEVNULL).wait()
        if len(recent) > 30:
            recent.pop(0).unlink()
        _report()
        time.sleep(1)


if __name__ == "__main__":
    loads = [_busy, _processes, _execs, _compiles, _churn]
    {load.__name__[1:]: load for load in loads}[sys.argv[1]](Path(sys.argv[2]))
