"""Runs the named benchmarks, or all of them."""

import argparse
import sys

from . import (
    accuracy,
    convert,
    daemon,
    fleet,
    generations,
    heap,
    interfaces,
    overhead,
    report,
    speedup,
)
from .commands import Failure
from .options import Options, add_options

BENCHMARKS = {
    "speedup": speedup.main,
    "line-speedup": speedup.measure_line_speedup,
    "accuracy": accuracy.main,
    "overhead": overhead.main,
    "generations": generations.main,
    "convert": convert.main,
    "report": report.main,
    "interfaces": interfaces.main,
    "daemon": daemon.main,
    "fleet": fleet.main,
    "heap": heap.main,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    add_options(parser)
    settings = vars(parser.parse_args())
    names = settings.pop("names") or [name for name in BENCHMARKS if name != "line-speedup"]
    if unknown := set(names) - BENCHMARKS.keys():
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    try:
        for name in names:
            BENCHMARKS[name](Options(**settings))
    except Failure as failure:
        sys.exit(f"bench: {failure}")


main()
