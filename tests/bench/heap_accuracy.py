"""Heap profiles of two real C++ programs, beside those of their instrumented builds.

Each program works and then waits, as a service does, for several times clang's cold lifetime.
"""

import re
import shlex
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from .cache import cached
from .commands import FORERUN, Word, progress, run
from .debian import debian_source
from .table import print_table

_COLD_SECONDS = 200
_COLD_DENSITY = 0.05
_WAIT_SECONDS = 900
_TRIAL_SECONDS = 30
# The instrumented build keeps 30 frames, some of them its own.
_COMPARED_FRAMES = 20

# What LLVM's manual asks of an instrumented build, so that both builds have the same frames.
_FLAGS = """-std=c++20 -O2 -g -w -DNDEBUG -pthread -fuse-ld=lld -fdebug-info-for-profiling
    -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls
    -Wl,-z,noseparate-code,--build-id,--no-rosegment""".split()


@dataclass(frozen=True)
class _Program:
    package: str
    sources: str  # Patterns in its folder src, and after "--" those to leave out.
    flags: str  # And the files whose names clash with the others' in one translation unit.
    # Prepares a folder, and returns the shell command that works there and waits some seconds.
    session: Callable[[Path, str, int], str]

    def build(self, *flags: str) -> Path:
        folder = debian_source(self.package) / "src"
        wanted, _, unwanted = (part.split() for part in self.sources.partition(" -- "))
        files = {file for pattern in wanted for file in folder.glob(pattern)}
        files -= {file for pattern in unwanted for file in folder.glob(pattern)}
        command = ["clang++-22", *_FLAGS, *self.flags.split(), *flags]

        def fill(out: Path) -> None:
            (out / "all.cpp").write_text("".join(f'#include "{f}"\n' for f in sorted(files)))
            run(*command, out / "all.cpp", "-o", out / "app", cwd=folder)

        return cached(f"{self.package}-heap", [self.sources, *command], fill) / "app"


def _build_one_slow_target(folder: Path, ninja: str, wait: int) -> str:
    with (folder / "build.ninja").open("w") as manifest:
        manifest.write(f"rule wait\n  command = sleep {wait}\nbuild slow: wait\n")
        manifest.write("rule cxx\n  command = c++ $flags -c $in -o $out\n")
        for index in range(100_000):
            name = f"component_{index // 100}/source_file_{index}"
            manifest.write(f"build obj/{name}.o: cxx src/{name}.cc | src/{name}.h\n")
            manifest.write(f"  flags = -O2 -Isrc/component_{index // 100} -DUNIT={index}\n")
    return f"{ninja} slow"


def _search_one_position(_folder: Path, stockfish: str, wait: int) -> str:
    commands = r"setoption name Hash value 256\ngo depth 14\n"
    return f"(printf '{commands}'; sleep {wait}; echo quit) | {stockfish}"


_PROGRAMS = {
    "ninja": _Program(
        "ninja-build",
        "*.cc -- *test.cc *bench.cc *.in.cc *win32.cc browse.cc deps_log.cc",
        "deps_log.cc",
        _build_one_slow_target,
    ),
    "stockfish": _Program(
        "stockfish",
        "**/*.cpp -- position.cpp",
        "-DIS_64BIT -DUSE_PTHREADS -DUSE_SSE2 position.cpp",
        _search_one_position,
    ),
}

Context = tuple[str, ...]


@dataclass
class _Sums:
    count: int = 0
    size: int = 0
    lifetime_ms: float = 0
    density_hundredths: float = 0

    def margins(self) -> tuple[float, float]:
        """Lifetime and density, each as a multiple of its threshold."""
        return (
            self.lifetime_ms / self.count / 1000 / _COLD_SECONDS,
            self.density_hundredths / self.count / 100 / _COLD_DENSITY,
        )

    def is_cold(self) -> bool:
        lifetime, density = self.margins()
        return lifetime >= 1 and density < 1

    def is_borderline(self) -> bool:
        return any(0.5 < margin < 2 for margin in self.margins())


def _read(profile: Path, time_scale: float, outer_frames_to_drop: int) -> dict[Context, _Sums]:
    contexts: dict[Context, _Sums] = defaultdict(_Sums)
    for record in run("llvm-profdata-22", "show", "--memory", profile).split("- GUID:")[1:]:
        function = record.split()[0]
        for site in record.partition("CallSites:")[0].split("- Callstack:")[1:]:
            frames = re.findall(r"Function: (.*?), IsInlineFrame", site)
            # A context is also filed under each function that its call was inlined into.
            if not frames[0].startswith(f"{function},"):
                continue
            fields = dict(re.findall(r"(\w+): +(\d+)\n", site))
            kept = frames[: len(frames) - outer_frames_to_drop]
            sums = contexts[tuple(kept[:_COMPARED_FRAMES])]
            sums.count += int(fields["AllocCount"])
            sums.size += int(fields["TotalSize"])
            sums.lifetime_ms += int(fields["TotalLifetime"]) * time_scale
            sums.density_hundredths += int(fields["TotalLifetimeAccessDensity"]) / time_scale
    return dict(contexts)


def _timed_session(program: _Program, binary: Path, folder: Path, *wrapper: Word) -> float:
    folder.mkdir()
    command = program.session(folder, shlex.quote(str(binary)), _WAIT_SECONDS)
    start = time.monotonic()
    options = {"MEMPROF_OPTIONS": f"log_path={folder}/raw"}
    run(*wrapper, "sh", "-c", command, cwd=folder, env=options)
    return time.monotonic() - start


def _advised_flags(program: _Program, binary: Path, folder: Path) -> list[str]:
    """What the summary of a short recording with default settings recommends."""
    folder.mkdir()
    session = program.session(folder, shlex.quote(str(binary)), _TRIAL_SECONDS)
    record = shlex.join([str(FORERUN), "record", "--heap", "sh", "-c", session])
    (flags,) = re.findall(r"record with: (.*)", run("sh", "-c", f"{record} 2>&1", cwd=folder))
    return shlex.split(flags)


def _score(truth: dict[Context, _Sums], ours: dict[Context, _Sums]) -> list[str]:
    largest = sorted(truth, key=lambda context: -truth[context].size)[:10]
    errors = [abs(ours.get(each, _Sums()).size / truth[each].size - 1) for each in largest]
    clear = {context: sums for context, sums in truth.items() if not sums.is_borderline()}
    called = {context for context, sums in ours.items() if sums.is_cold()}
    cold = sum(sums.size for sums in clear.values() if sums.is_cold())
    found = sum(clear[each].size for each in called & clear.keys() if clear[each].is_cold())
    wrong = sum(clear[each].size for each in called & clear.keys() if not clear[each].is_cold())
    wrong += sum(ours[each].size for each in called - truth.keys())
    return [
        f"{sum(error <= 0.1 for error in errors)} of {len(errors)}",
        f"{max(errors):.1%}",
        f"{truth[largest[-1]].size / 1e6:.2f} MB",
        f"{cold / 1e6:.1f} MB",
        f"{found / max(cold, 1):.1%}",
        f"{wrong / max(found + wrong, 1):.1%}",
    ]


def _compare(name: str, plain: Path, instrumented: Path) -> list[list[str]]:
    program = _PROGRAMS[name]
    with TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        folder = Path(scratch)
        advised = _advised_flags(program, plain, folder / "trial")
        settings: dict[str, list[str]] = {"default": [], "advised": advised}
        progress(f"{name} is advised {shlex.join(advised)}")
        slow = pool.submit(_timed_session, program, instrumented, folder / "truth")
        native = pool.submit(_timed_session, program, plain, folder / "native")
        record: list[Word] = [FORERUN, "record", "--heap"]
        recordings = [
            pool.submit(_timed_session, program, plain, folder / key, *record, *flags, "--")
            for key, flags in settings.items()
        ]
        time_scale = native.result() / slow.result()
        for recording in recordings:
            recording.result()
        (raw,) = folder.glob("truth/raw.*")
        indexed = folder / "truth/indexed"
        run("llvm-profdata-22", "merge", raw, "--profiled-binary", instrumented, "-o", indexed)
        truth = _read(indexed, time_scale, 0)
        return [
            [f"{name}, {setting}", *_score(truth, _read(folder / setting / "app.memprof", 1, 1))]
            for setting in settings
        ]


def compare_with_instrumented(only_prepare: bool) -> None:
    with ThreadPoolExecutor() as pool:
        plain = [pool.submit(program.build) for program in _PROGRAMS.values()]
        instrumented = [pool.submit(each.build, "-fmemory-profile") for each in _PROGRAMS.values()]
        builds = [[build.result() for build in kind] for kind in (plain, instrumented)]
        if only_prepare:
            return
        progress(f"running the programs side by side, for {_WAIT_SECONDS} s")
        rows = [row for rows in pool.map(_compare, _PROGRAMS, *builds) for row in rows]
    print_table(
        "Heap profiles beside -fmemory-profile's",
        "program|largest within 10%|worst|tenth's size|truly cold|found|wrongly cold".split("|"),
        rows,
    )
