"""The programs that the benchmarks profile, each with a training and an evaluation input."""

import inspect
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .cache import cached
from .commands import Word, run
from .debian import debian_source

_DRIVERS = Path(__file__).parent / "drivers"
_INPUTS = Path(__file__).parent / "inputs"


@dataclass(frozen=True)
class Workload:
    """A single-threaded, deterministic program. It is compiled and run in its source tree."""

    name: str
    package: str
    # Gets a copy of the package's source ready to compile, and returns the files to compile.
    configure: Callable[[Path], list[Path]]
    flags: Sequence[str]
    training: Sequence[Word]
    evaluation: Sequence[Word]
    driver: str | None = None
    builds_agree_on_training: bool = True  # A race checks that they print the same.

    def source_tree(self) -> Path:
        """Returns a tree whose file `sources` lists what to compile."""
        drivers = [_DRIVERS / name for name in ("rounds.c", self.driver) if name]

        def fill(tree: Path) -> None:
            shutil.copytree(debian_source(self.package), tree, dirs_exist_ok=True)
            sources = sorted(self.configure(tree))
            (tree / "drivers").mkdir()
            sources += [Path(shutil.copy(driver, tree / "drivers")) for driver in drivers]
            (tree / "sources").write_text("".join(f"{s.relative_to(tree)}\n" for s in sources))

        recipe = inspect.getsource(self.configure)
        return cached(f"{self.name}-tree", [self.package, recipe, *drivers], fill)


def _amalgamate(tree: Path, pattern: str, without: str) -> list[Path]:
    """Joins sources into one translation unit, in which a profile can guide inlining anywhere."""
    parts = sorted(path.relative_to(tree) for path in tree.glob(pattern) if path.name != without)
    unit = tree / f"amalgamation{parts[0].suffix}"
    unit.write_text("".join(f'#include "{part}"\n' for part in parts))
    return [unit]


def _configure_lua(tree: Path) -> list[Path]:
    # Debian's patches expect its packaging to write this header.
    (tree / "src/lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH "none"\n')
    return _amalgamate(tree, "src/*.c", without="luac.c")


def _configure_sqlite(tree: Path) -> list[Path]:
    run("./configure", cwd=tree)
    run("make", "sqlite3.c", cwd=tree)
    return [tree / "sqlite3.c"]


def _configure_muparserx(tree: Path) -> list[Path]:
    (tree / "parser").rename(tree / "muparserx")
    return _amalgamate(tree, "muparserx/*.cpp", without="mpTest.cpp")


def _configure_tachyon(tree: Path) -> list[Path]:
    (tree / "src/parvol.c").unlink()  # Not part of the library, and no longer compiles.
    return [*tree.glob("src/*.c"), tree / "demosrc/parse.c"]


def _configure_cmark(tree: Path) -> list[Path]:
    run("cmake", "-B", "generated", "-DCMARK_TESTS=OFF", cwd=tree)
    samples = b"\n".join(path.read_bytes() for path in sorted(tree.glob("bench/samples/*.md")))
    (tree / "samples.md").write_bytes(samples + (tree / "changelog.txt").read_bytes())
    return list(tree.glob("src/*.c"))


def _configure_tcc(tree: Path) -> list[Path]:
    run("./configure", cwd=tree)
    return [tree / "tcc.c"]  # It includes the others.


def _scenes(*names: str) -> list[str]:
    return [f"scenes/{name}.dat" for name in names]


_DEFAULT = [
    Workload(
        "lua",
        "lua5.4",
        _configure_lua,
        # Lua would seed its hashes and its sort from the clock.
        ["-DLUA_USE_POSIX", "-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0", "-lm"],
        [_INPUTS / "training.lua"],
        [_INPUTS / "evaluation.lua"],
    ),
    Workload(
        "sqlite",
        "sqlite3",
        _configure_sqlite,
        ["-I.", "-DSQLITE_THREADSAFE=0", "-DSQLITE_TEMP_STORE=3", "-DSQLITE_OMIT_LOAD_EXTENSION"],
        [_INPUTS / "training.sql"],
        [_INPUTS / "evaluation.sql"],
        driver="sqlite.c",
    ),
    Workload(
        "muparserx",
        "muparserx",
        _configure_muparserx,
        ["-I.", "-lstdc++", "-lm"],
        [_INPUTS / "training.formulas"],
        [_INPUTS / "evaluation.formulas"],
        driver="muparserx.cpp",
    ),
    Workload(
        "tachyon",
        "tachyon",
        _configure_tachyon,
        ["-Isrc", "-DLinux", "-DLP64", "-lm"],
        _scenes("balls", "teapot", "dna", "room", "transtest", "fog", "model2"),
        _scenes("820spheres", "tetra", "lattice", "trypsin4pti", "msti", "spotlight", "model3"),
        driver="tachyon.c",
        builds_agree_on_training=False,
    ),
]

# tcc deletes its output file first, so that must never be /dev/null.
_TCC_FLAGS = ["-I.", "-Iinclude", "-I/usr/include/x86_64-linux-gnu", "-c", "-o", "output.o"]

# These run only when named, so that they can show whether tuning on the others carries over.
_HELD_OUT = [
    Workload(
        "cmark",
        "cmark",
        _configure_cmark,
        ["-Isrc", "-Igenerated/src", "-DCMARK_STATIC_DEFINE"],
        ["--smart", *["test/spec.txt"] * 10],
        ["--smart", *["samples.md"] * 10],
    ),
    Workload(
        "tcc",
        "tcc",
        _configure_tcc,
        ["-DONE_SOURCE", "-DTCC_TARGET_X86_64", "-lm"],
        [*_TCC_FLAGS, "tcc.c"],
        [*_TCC_FLAGS, "tests/tcctest.c"],
    ),
]

WORKLOADS = {workload.name: workload for workload in [*_DEFAULT, *_HELD_OUT]}
DEFAULT_PROGRAMS = [workload.name for workload in _DEFAULT]
