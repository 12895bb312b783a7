"""`forerun convert` beside llvm-profgen: time, peak memory, and agreement of the profiles."""

import filecmp
import re
import statistics
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .builds import Builder
from .cache import cached
from .commands import FORERUN, Failure, Word, progress, run
from .large_program import MODULES, large_program
from .options import Options
from .table import print_table
from .timing import rounds_lasting
from .workloads import WORKLOADS

_TOOLS: dict[str, list[Word]] = {"forerun": [FORERUN, "convert"], "llvm": ["llvm-profgen-22"]}
_KINDS: dict[str, list[str]] = {
    "CSSPGO": [],
    "CS, lines": ["--use-dwarf-correlation"],
    "probes": ["--ignore-stack-samples"],
    "AutoFDO": ["--use-dwarf-correlation", "--ignore-stack-samples"],
}
# As many branches per sample as Intel's LBR holds.
_RECORD = ["--frequency=10000", "--trace-length=32"]


@dataclass(frozen=True)
class Subject:
    """A program, and a run of it that takes a few seconds."""

    binary: Path
    arguments: Sequence[Word]
    folder: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)

    def record(self, *flags: Word) -> None:
        """Runs it once under `forerun record`."""
        command = [FORERUN, "record", *flags, "--", self.binary, *self.arguments]
        run(*map(str, command), cwd=self.folder, env=self.environment, keep_output=False)

    def samples(self) -> Iterator[tuple[str, str]]:
        """Records one run. Yields each sample, after any mapping lines that precede it."""
        with tempfile.TemporaryDirectory() as scratch:
            dump = Path(scratch, "dump")
            self.record(*_RECORD, "-o", scratch, f"--dump-traces={dump}")
            mappings = sample = ""
            with dump.open() as lines:
                for line in lines:
                    if line.startswith("PERF_RECORD"):
                        mappings += line
                    elif line != "\n":
                        sample += line
                    else:
                        yield mappings, sample + line
                        mappings = sample = ""

    def trace(self, count: int) -> Path:
        """Returns perf-script text with this many samples, no two alike."""

        def fill(folder: Path) -> None:
            seen: set[int] = set()
            with (folder / "trace").open("w") as trace:
                while (before := len(seen)) < count:
                    for mappings, sample in self.samples():
                        trace.write(mappings)
                        if len(seen) < count and hash(sample) not in seen:
                            seen.add(hash(sample))
                            trace.write(sample)
                    if len(seen) == before:
                        raise Failure(f"{self.binary} has only {before} distinct samples")

        inputs: list[Word] = [self.binary, *self.arguments, str(count), "record", *_RECORD]
        return cached(f"{self.binary.name}-trace", inputs, fill) / "trace"


@dataclass(frozen=True)
class Case:
    subject: Subject
    kind: str = "CSSPGO"
    samples: int = 20_000  # Distinct ones.
    repeats: int = 1


def workload_subject(name: str, seconds: float) -> Subject:
    builder = Builder.of(WORKLOADS[name])
    binary, arguments = builder.with_probes(), builder.workload.training
    rounds = rounds_lasting(seconds, binary, arguments, builder.tree)
    return Subject(binary, arguments, builder.tree, {"ROUNDS": str(rounds)})


def measure(*command: Word) -> tuple[float, float]:
    """Returns wall seconds and peak resident MB, which includes mapped files."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        # A child of this process would inherit its peak.
        run("/usr/bin/time", "-f%M", "-o", report.name, *command)
        return time.perf_counter() - start, int(report.read()) / 1024


def _medians(runs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return statistics.median(s for s, _ in runs), statistics.median(mb for _, mb in runs)


def _agreement(profiles: Sequence[Path]) -> list[str]:
    report = run("llvm-profdata-22", "overlap", "--sample", *profiles)
    (overlap,) = re.findall(r"Whole program profile similarity: (\S+)", report)
    texts = [profile.with_suffix(".text") for profile in profiles]
    for profile, text in zip(profiles, texts):
        run("llvm-profdata-22", "merge", "--sample", "--text", profile, "-o", text)
    return [overlap, "yes" if filecmp.cmp(texts[0], texts[1], shallow=False) else "no"]


def _row(case: Case) -> list[str]:
    binary = case.subject.binary
    progress(f"converting {case.samples} samples of {binary.name}")
    with tempfile.TemporaryDirectory() as scratch:
        trace = case.subject.trace(case.samples)
        if case.repeats > 1:
            text, trace = trace.read_text(), Path(scratch, "trace")
            trace.write_text(text * case.repeats)
        profiles = [Path(scratch, tool) for tool in _TOOLS]
        arguments: list[Word] = ["--binary", binary, "--perfscript", trace, *_KINDS[case.kind]]
        commands: list[list[Word]] = [
            [*tool, *arguments, "--output", profile]
            for tool, profile in zip(_TOOLS.values(), profiles)
        ]
        commands.append([*commands[0], "--threads=1"])
        run(*commands[0])  # Fills the page cache.
        rounds = [[measure(*command) for command in commands]]
        while len(rounds) < 5 and len(rounds) * rounds[0][1][0] < 10:
            rounds.append([measure(*command) for command in commands])
        ours, theirs, (one_thread, _) = map(_medians, zip(*rounds))
        (our_time, our_memory), (their_time, their_memory) = ours, theirs
        return [
            binary.name,
            f"{int(run('llvm-size-22', binary).split()[6]) / 1e6:.1f}",
            case.kind,
            f"{case.samples:,}" + (f" x {case.repeats}" if case.repeats > 1 else ""),
            f"{our_time:.2f} / {their_time:.2f}",
            f"{their_time / our_time:.1f}",
            f"{their_time / one_thread:.1f}",
            f"{our_memory:.0f} / {their_memory:.0f}",
            f"{our_memory / their_memory:.2f}",
            *_agreement(profiles),
        ]


def main(options: Options) -> None:
    lua, sqlite, muparserx = (workload_subject(name, 4) for name in ("lua", "sqlite", "muparserx"))
    generated = Subject(large_program(), ["3000000", str(MODULES)])
    cases = [Case(subject) for subject in (lua, sqlite, muparserx, generated)]
    # The real programs repeat themselves long before a million samples.
    cases.append(Case(Subject(large_program(), ["50000000", "2"]), samples=1_000_000))
    cases.append(Case(sqlite, repeats=10))
    cases += [Case(sqlite, kind) for kind in _KINDS if kind != Case.kind]
    for case in cases:
        case.subject.trace(case.samples)
    if options.prepare:
        return
    header = ["program", "code MB", "kind", "samples", "seconds", "speed-up", "on 1 thread"]
    header += ["peak MB", "memory ratio", "overlap", "identical"]
    print_table("forerun convert / llvm-profgen 22", header, [_row(case) for case in cases])
