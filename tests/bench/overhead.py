"""What recording costs the target, beside `perf record -g`, and what a sample costs in BPF."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .builds import Builder
from .commands import FORERUN, Failure, Word, progress
from .options import Options
from .ratio import Ratio, rows_with_mean
from .recording import record
from .table import print_table
from .timing import SPARE_CPUS, Rival, race, rounds_lasting, shuffled

_RACE_SECONDS = 0.7
_ATTACH_TIMEOUT_SECONDS = 30
_SETTLING_SECONDS = 0.2


def _has_perf_event(pid: int) -> bool:
    try:
        names = {os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()}
        # forerun keeps only the link that holds its event.
        return bool(names & {"anon_inode:[perf_event]", "anon_inode:bpf_link"})
    except FileNotFoundError:  # It closed a file meanwhile.
        return False


@contextmanager
def profiling(target: Rival, *profiler: Word) -> Iterator[None]:
    """Keeps a profiler attached to a rival, and off the CPU that the race is on."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        command = [*profiler, "-p", str(target.process.pid), "-o", f"{scratch}/out"]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                os.sched_setaffinity(process.pid, SPARE_CPUS)
                deadline = time.monotonic() + _ATTACH_TIMEOUT_SECONDS
                while process.poll() is None and not _has_perf_event(process.pid):
                    if time.monotonic() > deadline:
                        raise Failure(f"{profiler[0]} did not attach")
                    time.sleep(0.01)
                time.sleep(_SETTLING_SECONDS)
                if process.poll() is None:
                    yield
                    # Both profilers finish when their target has.
                    if process.wait(_ATTACH_TIMEOUT_SECONDS) == 0:
                        return
            finally:
                process.kill()
        log.seek(0)
        raise Failure(f"{profiler[0]} failed:\n{log.read()}")


def _slowdowns(builder: Builder, binary: Path, options: Options) -> list[Ratio]:
    progress(f"timing {builder.workload.name}")
    profilers: dict[str, list[Word]] = {
        "forerun": [FORERUN, "record", *options.record_flags],
        "perf": ["perf", "record", "-g", "-F", "1000", "--no-buildid", "--no-bpf-event"],
    }
    arguments = builder.workload.training
    rounds = rounds_lasting(_RACE_SECONDS, binary, arguments, builder.tree)
    times: dict[str, list[float]] = {name: [] for name in ["alone", *profilers]}
    for _ in range(options.races):
        with ExitStack() as stack:
            rivals = {
                name: stack.enter_context(Rival(binary, arguments, builder.tree, rounds))
                for name in shuffled(times)
            }
            for name, command in profilers.items():
                stack.enter_context(profiling(rivals[name], *command))
            race(rivals)
        for name, rival in rivals.items():
            times[name].append(rival.wall_seconds)
    return [Ratio.of_pairs(times[name], times["alone"]) for name in profilers]


def _bpf_costs(builder: Builder, binary: Path, options: Options) -> list[str]:
    short = record(builder, binary, options, "--trace-length", "32").stats()
    stats = record(builder, binary, options).stats()
    nanoseconds = stats["bpf_ns"]
    return [
        f"{short['bpf_ns']['trace_mean'] / 1000:.1f} µs",
        f"{nanoseconds['trace_mean'] * stats['traces'] / max(stats['instructions'], 1):.1f} ns",
        *(f"{nanoseconds[k] / 1000:.1f} µs" for k in ("stack_mean", "total_mean", "total_p999")),
    ]


def main(options: Options) -> None:
    slowdowns, costs = {}, []
    for workload in options.programs:
        builder = Builder.of(workload)
        binary = builder.with_probes()
        costs.append([workload.name, *_bpf_costs(builder, binary, options)])
        if not options.prepare:
            slowdowns[workload.name] = _slowdowns(builder, binary, options)
    if options.prepare:
        return

    print_table(
        "Run time relative to an unprofiled run, with 95% intervals",
        ["program", "forerun record", "perf record -g"],
        rows_with_mean(slowdowns),
    )
    print_table(
        "Time in BPF",
        ["program", "32-branch trace", "instruction", "stack walk", "sample", "99.9th percentile"],
        costs,
    )
