"""Makes the fuzzers' first inputs with the real compilers, perf and forerun."""

import re
import tempfile
from pathlib import Path

from ..bench.commands import FORERUN, REPOSITORY, run

_MIXED = REPOSITORY / "tests/programs/mixed"
_CLANG = ["clang++-22", "-std=c++20", "-O2", "-fuse-ld=lld", "-Wl,--build-id"]
_PROBES = ["-gmlt", "-fpseudo-probe-for-profiling"]
_LINES = ["-gmlt", "-fdebug-info-for-profiling"]
_TINY = ["-shared", "-fPIC", "-nostdlib", _MIXED.joinpath("main.cpp").as_posix()]
_DEBUG_BUILDS = {
    "probes": [*_CLANG, *_PROBES],
    "flow-sensitive": [*_CLANG, *_PROBES, "-mllvm", "-enable-fs-discriminator"],
    "lines": [*_CLANG, *_LINES, "-ffunction-sections"],
    "dwarf4": [*_CLANG, *_LINES, "-gdwarf-4", "-fbasic-block-sections=all"],
    "dwarf64": [*_CLANG, *_LINES, "-gdwarf64"],
    "zlib": [*_CLANG, *_PROBES, "-gz=zlib"],
    "zstd": [*_CLANG, *_LINES, "-gz=zstd"],
    "full": [*_CLANG, "-g", "-flto"],
    "gcc": ["g++", "-std=c++20", "-O2", "-g1", "-Wl,-z,noseparate-code,-z,norelro"],
}
_ALLOCATOR = """
extern "C" {
void* other(unsigned long size);
void* malloc(unsigned long size) { static char heap[64]; return size < 64 ? heap : other(size); }
void* calloc(unsigned long count, unsigned long size) { return malloc(count * size); }
void free(void* block) { if (block) other(0); }
int fork() { return other(1) != nullptr; }
__attribute__((noinline)) void* other(unsigned long size) { return (void*)size; }
}
void* operator new(unsigned long size) { return malloc(size); }
"""


def _binaries(seeds: Path, scratch: Path) -> None:
    for name, command in _DEBUG_BUILDS.items():
        run(*command, *_TINY, "-o", seeds / name)
    for version in "45":
        split = [*_CLANG, *_LINES, "-g", f"-gdwarf-{version}", "-gsplit-dwarf"]
        run(*split, *_TINY, "-o", "split", cwd=scratch)
        run("llvm-dwp-22", "-e", "split", "-o", "package", cwd=scratch)
        additions = []
        for name in run("llvm-objdump-22", "-h", "package", cwd=scratch).split():
            if name.startswith(".debug"):
                run("llvm-objcopy-22", f"--dump-section={name}={name}", "package", cwd=scratch)
                additions.append(f"--add-section={name}={name}")
        run("llvm-objcopy-22", *additions, "split", seeds / f"split{version}", cwd=scratch)


def _code(seeds: Path, scratch: Path) -> None:
    run(*_CLANG, *_TINY, "-s", "-o", seeds / "frames")
    run(*_CLANG, *_TINY, "-s", "-fno-omit-frame-pointer", "-o", seeds / "frame-pointers")
    run("llvm-objcopy-22", "--strip-sections", seeds / "frames", seeds / "no-sections")
    # Pieces of these libraries hold most kinds of instruction, and have no frame information.
    for library in ("libc.so.6", "libm.so.6"):
        path = run("clang-22", f"-print-file-name={library}").strip()
        run("llvm-objcopy-22", "--dump-section=.text=text", path, "copy", cwd=scratch)
        size = (scratch / "text").stat().st_size
        for offset in range(0, size - 2048, size // 24):
            (scratch / "piece.s").write_text(f'.incbin "text", {offset}, 2048\n')
            output = seeds / f"{library}-{offset}"
            run(*_CLANG, "-shared", "-nostdlib", "-s", "piece.s", "-o", output, cwd=scratch)


def _allocators(seeds: Path, scratch: Path) -> None:
    run("llvm-objcopy-22", "--strip-all", FORERUN.with_name("libforerun_heap.so"), seeds / "usdt")
    (scratch / "allocator.cpp").write_text(_ALLOCATOR)
    for name, flags in {"own": "-O2", "glibc": "-Dother=gnu_get_libc_version"}.items():
        library = ["-shared", "-fPIC", "-nostdlib", "-fno-builtin", "allocator.cpp"]
        run(*_CLANG, *library, flags, "-o", seeds / name, cwd=scratch)


def _settings(seeds: Path) -> None:
    """Each setting of the packaged file, whose lines are all commented out."""
    text = (REPOSITORY / "systemd/forerun.conf").read_text()
    (seeds / "all").write_text("".join(re.findall(r"^#([a-z-]+ = .*\n)", text, re.MULTILINE)))
    (seeds / "quoted").write_text("; note\r\nunit = 'a b' # note\nstore=\"/x\"")


def _recordings(work: Path, subject: Path, scratch: Path) -> None:
    def seed(fuzzer: str, name: str) -> Path:
        return work / "seeds" / fuzzer / f"{subject.name}-{name}"

    dump = scratch / "dump"
    recordings = {
        "none": ["--branches=none"],
        "heap": ["--trace-length=8", "--heap", "--heap-interval=4096"],
        "traces": ["--trace-length=8"],
    }
    for name, flags in recordings.items():
        folder = scratch / f"{subject.name}-{name}"
        record = [*flags, "--frequency=500", f"--output={folder}", f"--dump-traces={dump}"]
        run(FORERUN, "record", *record, "--", subject, "300000")
        (snapshot,) = folder.glob("*.frs")
        run(work / "make_seed", snapshot, seed("snapshot", name))
    heap = ["export", str(scratch / f"{subject.name}-heap"), "--format=memprof"]
    run(FORERUN, *heap, "--binary", subject, "-o", seed("profile", "heap"))

    lines = dump.read_text().splitlines(keepends=True)
    mappings = "".join(line for line in lines if line.startswith("PERF_RECORD"))
    samples = "".join(line for line in lines if not line.startswith("PERF_RECORD")).split("\n\n")
    script, data = seed("text", "script"), seed("perf_data", "branches")
    script.write_text(mappings + "\n\n".join(samples[-12:]))
    run(work / "make_seed", script, data)
    columns = ["--show-mmap-events", "-F", "comm,pid,tid,time,ip,sym,dso,brstack"]
    for name, flags in (("columns", list[str]()), ("flat", ["--hide-call-graph"])):
        seed("text", name).write_text(run("perf", "script", "-i", data, *columns, *flags))
    convert = [str(FORERUN), "convert", f"--binary={subject}", f"--perfscript={script}"]
    outputs: dict[str, list[str]] = {
        "nested": [],
        "contexts": ["--gen-cs-nested-profile=0", "--csspgo-preinliner=0"],
        "counts": ["--skip-symbolization"],
        "flat-counts": ["--skip-symbolization", "--ignore-stack-samples"],
    }
    for name, flags in outputs.items():
        run(*convert, "--format=text", *flags, "-o", seed("text", name))
    encodings = {
        "text": ["--format=text"],
        "nested": ["--populate-profile-symbol-list"],
        "contexts": outputs["contexts"],
        "hashed": ["--use-md5", "--ignore-stack-samples"],
        "compressed": ["--compress-all-sections"],
    }
    for name, flags in encodings.items():
        run(*convert, *flags, "-o", seed("profile", name))


def _real_perf_data(seeds: Path, subject: Path) -> None:
    record = "perf record -q -N -F 200 -g --no-bpf-event -e cpu-clock:u"
    for name, flags in {
        "file": "--buildid-mmap -o file",
        "compressed": "-z -o compressed",
        "pipe": "-e task-clock:u --sample-cpu -o - >pipe",
    }.items():
        run("sh", "-c", f'{record} {flags} -- "$0" 100000', subject, cwd=seeds)
        (seeds / name).chmod(0o644)


def make_seeds(work: Path, fuzzers: list[str]) -> None:
    """Fills `work`/seeds/FUZZER, and `work`/subjects with the programs that were recorded."""
    seeds = work / "seeds"
    for folder in (work / "subjects", *(seeds / name for name in fuzzers)):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _binaries(seeds / "debug_info", scratch)
        _code(seeds / "machine_code", scratch)
        _allocators(seeds / "heap_sites", scratch)
        _settings(seeds / "settings")
        for kind, flags in {"probes": _PROBES, "lines": _LINES}.items():
            subject = work / "subjects" / kind
            run(*_CLANG, *flags, "-fno-omit-frame-pointer", *_MIXED.glob("*.cpp"), "-o", subject)
            _recordings(work, subject, scratch)
        _real_perf_data(seeds / "perf_data", subject)
