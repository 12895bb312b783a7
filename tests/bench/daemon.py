"""What the daemon costs under default settings, beside `perf record -g` at the same rate."""

import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import loads
from .accuracy import score
from .builds import Builder, build_driver
from .commands import REPOSITORY, Failure, Word, progress, run
from .options import Options
from .ratio import Ratio
from .recording import Recording, record
from .service import Cgroup, Daemon, descriptor_facts, resident_bytes, wait_for
from .table import print_table
from .workloads import WORKLOADS

_INTERVAL_SECONDS = 300
_SECONDS_PER_DAY = 86400
_SOAK_MINUTES = 20
_LOADS = {
    "busy": "all cores busy",
    "processes": "1,000 processes",
    "execs": "500 execs a second",
    "compiles": "short clang runs",
}


@dataclass(frozen=True)
class _SampleCosts:
    """Seconds that one sample takes from the thread that it hits."""

    without_bpf: float
    perf: float


@dataclass(frozen=True)
class _Usage:
    seconds: float
    samples: int
    interrupt_seconds: float
    bpf_seconds: float
    process_seconds: float
    memory_bytes: int
    written_bytes: int

    def cells(self) -> list[str]:
        parts = [self.interrupt_seconds, self.bpf_seconds, self.process_seconds]
        host_seconds = self.seconds * (os.cpu_count() or 1)
        return [
            f"{self.samples / self.seconds:.0f}",
            *(f"{part / host_seconds:.3%}" for part in [*parts, sum(parts)]),
            f"{self.memory_bytes / 1e6:.0f} MB",
            f"{self.written_bytes / self.seconds * _SECONDS_PER_DAY / 1e6:.0f} MB",
        ]


@contextmanager
def _place() -> Iterator[tuple[Path, Cgroup]]:
    with tempfile.TemporaryDirectory() as scratch, Cgroup() as sampled:
        yield Path(scratch), sampled


def _perf(scratch: Path, frequency_hz: float) -> list[Word]:
    flags = f"-g -e cpu-clock -F {max(1, round(frequency_hz))} --no-buildid --no-bpf-event -q"
    return ["perf", "record", *flags.split(), "-o", scratch / "perf.data", "--"]


def _perf_samples(scratch: Path) -> int:
    report = run("perf", "report", "--stats", "-i", scratch / "perf.data")
    return int(re.findall(r"SAMPLE events: +(\d+)", report)[0])


class _Load:
    """Under way once constructed. It ends with `sampled`."""

    def __init__(
        self, name: str, scratch: Path, sampled: Cgroup, home: Cgroup, wrapper: Sequence[Word] = ()
    ) -> None:
        self._lines = scratch / "load"
        command = sampled.entering(sys.executable, "-B", "-m", loads.__name__, name, scratch)
        environment = {**os.environ, "SAMPLED_CGROUP": str(sampled.path)}
        with self._lines.open("w") as lines:
            self.process = home.start(
                *wrapper, *command, cwd=REPOSITORY, env=environment, stdout=lines
            )
        wait_for(lambda: self.runs() >= 0, "the load to start")

    def runs(self) -> int:
        if self.process.poll() is not None:
            raise Failure("the load has ended")
        return self._lines.stat().st_size - 1


def _measure_sample_costs() -> _SampleCosts:
    """Measures them from the victim's side, which also checks the daemon's own accounts."""
    progress("measuring what a sample takes from a thread")
    victim: list[Word] = [build_driver("interruptions.c"), "1"]
    rounds = []
    for _ in range(3):
        with _place() as (scratch, sampled):
            alone = float(run(*victim))
            perf = (float(run(*_perf(scratch, 1000), *victim)) - alone) / _perf_samples(scratch)
            with Daemon(scratch, sampled, "--frequency", "1000", "--cpu-budget", "100%") as daemon:
                lost = float(run(*sampled.entering(*victim))) - alone
                daemon.stop()
                samples, claimed = daemon.status()["samples"], daemon.status()["cpu_seconds"]
        interrupts = (lost - claimed["bpf"]) / samples
        rounds.append((interrupts, claimed["interrupts"] / samples, perf))
    medians: list[float] = [statistics.median(column) for column in zip(*rounds)]
    print_table(
        "A sample's interrupt",
        ["forerun, without BPF", "as the daemon counts it", "perf record -g"],
        [[f"{seconds * 1e6:.1f} µs" for seconds in medians]],
    )
    return _SampleCosts(without_bpf=medians[0], perf=medians[2])


def _daemon_usage(name: str, seconds: float, costs: _SampleCosts) -> tuple[_Usage, list[str]]:
    """Also returns cells that tell how well it sampled."""
    with _place() as (scratch, sampled):
        load = _Load(name, scratch, sampled, sampled)
        with Daemon(scratch, sampled) as daemon:
            start, runs, memory = time.monotonic(), load.runs(), 0
            own_seconds, load_seconds = daemon.cgroup.cpu_seconds(), sampled.cpu_seconds()
            while time.monotonic() - start < seconds:
                time.sleep(1)
                memory = max(memory, daemon.memory_bytes())
            if seconds < _INTERVAL_SECONDS:
                daemon.take_snapshot()
            daemon.reload()
            seconds = time.monotonic() - start
            own_seconds = daemon.cgroup.cpu_seconds() - own_seconds
            load_seconds = sampled.cpu_seconds() - load_seconds
            status, runs = daemon.status(), load.runs() - runs
            sys.stderr.write("".join(f"{problem['text']}\n" for problem in status["problems"]))
    samples = status["samples"]
    traces, stacks = Counter(status["trace_ends"]), Counter(status["stack_ends"])
    usage = _Usage(
        seconds,
        samples,
        samples * costs.without_bpf,
        status["cpu_seconds"]["bpf"],
        own_seconds,
        memory,
        status["snapshot_bytes"],
    )
    return usage, [
        f"{load_seconds / seconds:.2f}",
        f"{runs / seconds:.0f}",
        f"{samples / load_seconds:.0f}",
        f"{status['cpu_share']:.3%}",
        f"{sum(status['lost'].values()) / samples:.1%}",
        f"{stacks['complete'] / stacks.total():.0%}",
        f"{traces['not_lifted'] / traces.total():.0%}",
    ]


def _perf_usage(name: str, seconds: float, frequency_hz: float, costs: _SampleCosts) -> _Usage:
    with _place() as (scratch, sampled), Cgroup() as home:
        launch = time.monotonic()
        perf = _Load(name, scratch, sampled, home, _perf(scratch, frequency_hz)).process
        start, own_seconds = time.monotonic(), home.cpu_seconds()
        time.sleep(seconds)
        own_seconds, memory = home.cpu_seconds() - own_seconds, resident_bytes(perf.pid)
        measured = (time.monotonic() - start) / (time.monotonic() - launch)
        sampled.kill()
        perf.wait()
        samples = round(_perf_samples(scratch) * measured)
        written = round((scratch / "perf.data").stat().st_size * measured)
    return _Usage(seconds, samples, samples * costs.perf, 0, own_seconds, memory, written)


def _budget(names: Sequence[str], options: Options) -> None:
    costs = _measure_sample_costs()
    usages, qualities = [], []
    for name in names:
        progress(f"sampling {_LOADS[name]}")
        # One load runs for a whole interval, to show a real snapshot and its rolling profiles.
        seconds = options.seconds * (15.5 if name == "busy" else 3)
        usage, quality = _daemon_usage(name, seconds, costs)
        perf = _perf_usage(name, options.seconds / 2, float(quality[2]), costs)
        usages += [[_LOADS[name], "forerun", *usage.cells()], ["", "perf", *perf.cells()]]
        qualities.append([_LOADS[name], *quality])
    shares = ["interrupts", "BPF", "processes", "CPU in all"]
    print_table(
        "Shares of the host's CPU time, peak memory, and output",
        ["load", "profiler", "samples/s", *shares, "memory", "per day"],
        usages,
    )
    rates = ["CPUs busy", "execs/s", "Hz", "CPU by status"]
    print_table(
        "The daemon's samples",
        ["load", *rates, "lost", "whole stacks", "traces cut for tables"],
        qualities,
    )


def _latency(options: Options) -> None:
    progress("timing a loopback server")
    rounds: dict[str, list[list[float]]] = {"alone": [], "forerun": [], "perf": []}
    command: list[Word] = [build_driver("loopback.c"), str(options.seconds / 5)]
    with _place() as (scratch, sampled), Daemon(scratch, sampled) as daemon:
        for _ in range(3):  # The rate settles.
            run(*sampled.entering(*command))
        for _ in range(Ratio.MIN_PAIRS + 2):
            outputs = {"forerun": run(*sampled.entering(*command))}
            frequency_hz = daemon.reload()["frequency_hz"]
            outputs["alone"] = run(*command)
            outputs["perf"] = run(*_perf(scratch, frequency_hz), *command)
            for name, output in outputs.items():
                rounds[name].append(list(map(float, output.split())))
    columns = {name: list(zip(*rows)) for name, rows in rounds.items()}
    print_table(
        f"A loopback server's latency at {frequency_hz} Hz, and its ratio to that alone",
        ["profiler", "median", "p99", "p99.9"],
        [
            [name]
            + [
                f"{statistics.median(times):.0f} µs"
                + ("" if name == "alone" else f" ({Ratio.of_pairs(times, alone)})")
                for times, alone in zip(quantiles, columns["alone"])
            ]
            for name, quantiles in columns.items()
        ],
    )


def _short_runs(options: Options) -> None:
    progress("sampling short runs")
    builder = Builder.of(WORKLOADS["tcc"])
    binary, exact = builder.with_probes(), builder.exact_counts()
    runs = round(100 * options.seconds)
    loop = f'for run in $(seq {runs}); do "$@"; done'
    with _place() as (scratch, sampled):
        with Daemon(scratch, sampled) as daemon:
            command = sampled.entering("sh", "-ec", loop, "-", binary, *builder.workload.training)
            run(*command, cwd=builder.tree, keep_output=False)
            daemon.stop()
        status = daemon.status()
        counts = [runs, f"{sampled.cpu_seconds() / runs * 1000:.0f} ms", status["samples"]]
        counts.append(sum(status["lost"].values()))
        daemon.store.rename(scratch / "out")
        short = [*map(str, counts), *score(Recording(binary, scratch), exact, 0)[:2]]
    long = record(builder, binary, options)
    counts = [1, f"{options.seconds:g} s", long.stats()["samples"], long.causes("lost").total()]
    print_table(
        "Overlap with tcc's exact counts (in brackets, without the estimator)",
        ["profiler", "runs", "each", "samples", "lost", "within functions", "whole program"],
        [["daemon", *short], ["record", *map(str, counts), *score(long, exact, 0)[:2]]],
    )


def _soak() -> None:
    progress(f"soaking for {_SOAK_MINUTES} minutes")
    rows = []
    # Time runs 30 times as fast as by default.
    settings = ["--interval", "10s", "--keep-for", "5m", "--profile-window", "2m"]
    with _place() as (scratch, sampled), Daemon(scratch, sampled, *settings) as daemon:
        load = _Load("churn", scratch, sampled, sampled)
        for minute in range(0, _SOAK_MINUTES, 2):
            memory, descriptors = [], []
            for _ in range(120):
                time.sleep(1)
                memory.append(daemon.memory_bytes())
                descriptors.append(len(descriptor_facts(daemon.pid, "pos")))
            daemon.reload()
            sizes = [f"{size / 1e6:.1f} MB" for size in (statistics.median(memory), max(memory))]
            counts = [max(descriptors), load.runs(), daemon.status()["samples"]]
            rows.append([f"{minute}-{minute + 2}", *sizes, *map(str, counts)])
    header = ["minutes", "median memory", "peak", "descriptors", "builds so far", "samples so far"]
    print_table("Soak", header, rows)


def main(options: Options) -> None:
    loads.programs()
    for name in ("interruptions.c", "loopback.c"):
        build_driver(name)
    if options.prepare:
        return
    if names := [name for name in _LOADS if name in options.parts]:
        _budget(names, options)
    if "latency" in options.parts:
        _latency(options)
    if "short" in options.parts:
        _short_runs(options)
    if "soak" in options.parts:
        _soak()
