"""What heap profiling costs the target beside its peers, and how right its profiles are."""

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from .builds import Builder, build_driver
from .commands import FORERUN, Word, progress, run
from .heap_accuracy import compare_with_instrumented
from .options import Options
from .overhead import profiling
from .ratio import Ratio
from .table import print_table
from .timing import Rival, race, rounds_lasting, shuffled
from .workloads import WORKLOADS

_HERE = Path(__file__).parent
_SAMPLER = {"LD_PRELOAD": str(FORERUN.with_name("libforerun_heap.so"))}
# Without the process that would read its output.
_HEAPTRACK = {
    "LD_PRELOAD": "/usr/lib/heaptrack/libheaptrack_preload.so",
    "DUMP_HEAPTRACK_OUTPUT": "/dev/null",
}
# Long enough for several windows. The peers are too slow for that, and need no precision.
_RACE_SECONDS = 2
_PEER_RACE_SECONDS = 0.1


@dataclass(frozen=True)
class _Setup:
    environment: Mapping[str, str] = field(default_factory=dict)
    record_flags: str | None = None
    is_instrumented: bool = False


# Recordings sample the CPU at the daemon's highest rate, and that cost is included.
_OURS = {
    "recorded without --heap": _Setup({}, "-F 100"),
    "sampler, no profiler": _Setup(_SAMPLER),
    "sampler, first seconds of a recording": _Setup(_SAMPLER, "-F 100 --heap"),
    "allocator probes, 5% budget": _Setup({}, "-F 100 --heap"),
    "allocator probes, 1% budget": _Setup({}, "-F 100 --heap --heap-budget 1"),
}
_PEERS = {
    "heaptrack": _Setup(_HEAPTRACK),
    "-fmemory-profile": _Setup(is_instrumented=True),
}


@dataclass(frozen=True)
class _Target:
    plain: Path
    instrumented: Path
    arguments: Sequence[Word]

    def slowdowns(
        self, setups: Mapping[str, _Setup], seconds: float, races: int, base: _Setup = _Setup()
    ) -> list[str]:
        rounds = rounds_lasting(seconds, self.plain, self.arguments, _HERE)
        times: dict[str, list[float]] = {name: [] for name in ["base", *setups]}
        for _ in range(races):
            with ExitStack() as stack:
                rivals = {
                    name: self._start(stack, setups.get(name, base), rounds)
                    for name in shuffled(times)
                }
                race(rivals)
            for name, rival in rivals.items():
                times[name].append(rival.wall_seconds)
        return [str(Ratio.of_pairs(times[name], times["base"])) for name in setups]

    def allocation_rate(self) -> str:
        rounds = rounds_lasting(1, self.plain, self.arguments, _HERE)
        with Rival(self.plain, self.arguments, _HERE, rounds) as alone:
            race({"alone": alone})
        with tempfile.TemporaryDirectory() as scratch:
            trace = {**_HEAPTRACK, "DUMP_HEAPTRACK_OUTPUT": f"{scratch}/trace"}
            run(self.plain, *self.arguments, env=trace)
            count = len(re.findall(rb"\n\+ ", Path(scratch, "trace").read_bytes()))
        return f"{count * rounds / alone.cpu_seconds / 1e6:.1f} million"

    def _start(self, stack: ExitStack, setup: _Setup, rounds: int) -> Rival:
        binary = self.instrumented if setup.is_instrumented else self.plain
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rival = stack.enter_context(
            Rival(binary, self.arguments, scratch, rounds, setup.environment)
        )
        rival.take_turn()  # To load its libraries.
        if setup.record_flags:
            flags = setup.record_flags.split()
            stack.enter_context(profiling(rival, FORERUN, "record", *flags))
        return rival


def _recorded_sampler() -> _Setup:
    helper = build_driver("steady_sampler.c", "-shared", "-fPIC")
    return _Setup({"LD_PRELOAD": f"{_SAMPLER['LD_PRELOAD']}:{helper}"}, "-F 100 --heap")


def _time_sampler(targets: Mapping[str, _Target], races: int) -> None:
    """What --heap adds to a recording, after the sampler's opening burst."""
    heap, base = {"heap": _recorded_sampler()}, _OURS["recorded without --heap"]
    print_table(
        "Steady run time with the sampler and --heap, relative to a recording without them",
        list(targets),
        [[t.slowdowns(heap, _RACE_SECONDS, races, base)[0] for t in targets.values()]],
    )


def _longest_window() -> str:
    maps = build_driver("maps.cpp")
    with subprocess.Popen([maps, "stretches"], stdout=subprocess.PIPE, text=True) as target:
        with tempfile.TemporaryDirectory() as scratch:
            run(FORERUN, "record", "--heap", "-F", "100", "-o", scratch, "-p", str(target.pid))
        return target.communicate()[0].strip()


def _targets() -> dict[str, _Target]:
    lua = Builder.of(WORKLOADS["lua"])
    instrumented_lua = Builder(lua.workload, lua.tree, ["-fmemory-profile"]).plain()
    return {
        "Lua": _Target(lua.plain(), instrumented_lua, [_HERE / "inputs/allocations.lua"]),
        "C++ map": _Target(
            build_driver("maps.cpp"), build_driver("maps.cpp", "-fmemory-profile"), []
        ),
    }


def _time_overheads(targets: Mapping[str, _Target], options: Options) -> None:
    columns = []
    for name, target in targets.items():
        progress(f"timing {name}")
        columns.append(
            [
                target.allocation_rate(),
                *target.slowdowns(_OURS, _RACE_SECONDS, options.races),
                *target.slowdowns(_PEERS, _PEER_RACE_SECONDS, Ratio.MIN_PAIRS),
            ]
        )
    print_table(
        "Run time relative to an unprofiled run, with 95% intervals",
        ["", *targets],
        zip(["allocations a second", *_OURS, *_PEERS], *columns),
    )
    print(f"\nThe longest window slowed its target for {_longest_window()} ms.")


def main(options: Options) -> None:
    targets = _targets()
    if "cost" in options.parts and not options.prepare:
        _time_overheads(targets, options)
    if "sampler" in options.parts and not options.prepare:
        _time_sampler(targets, options.races)
    if "truth" in options.parts:
        compare_with_instrumented(options.prepare)
