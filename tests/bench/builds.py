"""Compiling a workload, with or without a profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .cache import cached
from .callgrind import ExactCounts, count_exactly
from .commands import Word, run
from .workloads import Workload

# What forerun asks of a build. The relocations are for BOLT and change no code.
PROBES = ("-g", "-fpseudo-probe-for-profiling", "-Wl,--emit-relocs")
LINES = ("-g", "-fdebug-info-for-profiling")


@cache
def _compiler_version() -> str:
    return run("clang-22", "--version")


def build_driver(file_name: str, *flags: str) -> Path:
    """Compiles a program of one file in the folder `drivers`."""
    source = Path(__file__).parent / "drivers" / file_name
    compiler = "clang-22" if source.suffix == ".c" else "clang++-22"
    command: list[Word] = [compiler, "-O2", "-g", *flags, source, "-o", source.stem]
    return cached(source.stem, command, lambda folder: run(*command, cwd=folder)) / source.stem


@dataclass(frozen=True)
class Builder:
    """Makes -O2 builds of one source tree, which differ in their profile."""

    workload: Workload
    tree: Path
    flags: Sequence[str] = ()

    @staticmethod
    def of(workload: Workload) -> "Builder":
        return Builder(workload, workload.source_tree())

    def plain(self) -> Path:
        return self._compile("plain", [])

    def with_probes(self) -> Path:
        return self._compile("probes", PROBES)

    def with_samples(self, profile: Path) -> Path:
        return self._compile("sampled", [*PROBES, f"-fprofile-sample-use={profile}"], profile)

    def build_with_lines(self) -> Path:
        return self._compile("lines", LINES)

    def rebuild_with_line_profile(self, profile: Path) -> Path:
        return self._compile("line-sampled", [*LINES, f"-fprofile-sample-use={profile}"], profile)

    def with_instrumented_profile(self) -> Path:
        instrumented = self._compile("counting", ["-fprofile-generate"])

        def train(folder: Path) -> None:
            environment = {"LLVM_PROFILE_FILE": str(folder / "raw")}
            run(instrumented, *self.workload.training, cwd=self.tree, env=environment)
            run("llvm-profdata-22", "merge", "raw", "-o", "profile", cwd=folder)

        inputs: list[Word] = [instrumented, *self.workload.training]
        profile = cached(f"{self.workload.name}-counters", inputs, train) / "profile"
        return self._compile("instrumented", [f"-fprofile-use={profile}"], profile)

    def exact_counts(self) -> ExactCounts:
        """Counts the training run of the build with probes."""
        return count_exactly(self.with_probes(), self.workload.training, self.tree)

    def _compile(self, variant: str, flags: Sequence[str], *profile: Path) -> Path:
        name = self.workload.name
        # Relative paths, because probes name a static function after its file's path.
        sources = (self.tree / "sources").read_text().split()
        command = ["clang-22", "-O2", "-w", "-fuse-ld=lld", "-Wl,--wrap=main", *sources]
        command += [*self.workload.flags, *self.flags, *flags]
        folder = cached(
            f"{name}-{variant}",
            [_compiler_version(), str(self.tree), *command, *profile],
            lambda folder: run(*command, "-o", folder / name, cwd=self.tree),
        )
        return folder / name
