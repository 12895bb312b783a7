"""Runs the named fuzzers, or all of them, one after another. Each keeps its corpus."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from ..bench.commands import REPOSITORY, Failure, progress
from .seeds import make_seeds

FUZZERS = sorted(p.stem.removesuffix("_fuzzer") for p in Path(__file__).parent.glob("*_fuzzer.cpp"))
WORK = REPOSITORY / "build/fuzz/tests/fuzz"
# No input of this size may need more time or memory than this.
LIMITS = ["-max_len=32768", "-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=512"]


def survives(name: str, seconds: int) -> bool:
    corpus, log = WORK / "corpus" / name, WORK / f"{name}.log"
    for folder in (corpus, WORK / "faults"):
        folder.mkdir(parents=True, exist_ok=True)
    flags = [f"-max_total_time={seconds}", f"-artifact_prefix=faults/{name}-", "-close_fd_mask=3"]
    with log.open("w") as output:
        command = [f"./{name}_fuzzer", *LIMITS, *flags, str(corpus), f"seeds/{name}"]
        process = subprocess.Popen(command, cwd=WORK, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    lines = log.read_text(errors="replace").splitlines()
    summary = [line for line in lines if "\tDONE " in line or line.startswith("SUMMARY")]
    summary.append(f"in {usage.ru_utime + usage.ru_stime:.0f} s of CPU time")
    print(f"{name}: {' '.join(summary)}" + (f"\n  FAULT: see {log}" if status else ""), flush=True)
    return status == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FUZZERS))
    parser.add_argument("--seconds", type=int, default=600, help="for each (default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(FUZZERS):
        parser.error(f"no such fuzzer: {', '.join(unknown)}")
    # Once only: the corpora hold addresses in the recorded programs.
    if not (complete := WORK / "seeds/.complete").exists():
        progress("making seeds")
        try:
            make_seeds(WORK, FUZZERS)
        except Failure as failure:
            sys.exit(f"fuzz: {failure}")
        complete.touch()
    results = [survives(name, arguments.seconds) for name in arguments.names or FUZZERS]
    sys.exit(0 if all(results) else 1)


main()
