"""The settings that every benchmark is given."""

import argparse
from dataclasses import dataclass

from .ratio import Ratio
from .workloads import DEFAULT_PROGRAMS, WORKLOADS, Workload

_DAEMON_PARTS = ["busy", "processes", "execs", "compiles", "latency", "short", "soak"]
_HEAP_PARTS = ["cost", "sampler", "truth"]


@dataclass(frozen=True)
class Options:
    programs: list[Workload]
    seconds: float
    races: int
    prepare: bool
    reuse: bool
    worst: int
    record_flags: list[str]
    parts: list[str]


def _programs(names: str) -> list[Workload]:
    if unknown := set(names.split(",")) - WORKLOADS.keys():
        raise argparse.ArgumentTypeError(f"no such program: {', '.join(unknown)}")
    return [WORKLOADS[name] for name in names.split(",")]


def _races(text: str) -> int:
    if int(text) < Ratio.MIN_PAIRS:
        raise argparse.ArgumentTypeError(f"an interval needs at least {Ratio.MIN_PAIRS}")
    return int(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    """Adds an argument for each field of Options."""
    parser.add_argument(
        "--programs",
        type=_programs,
        default=",".join(DEFAULT_PROGRAMS),
        metavar="A,B",
        help=f"among {', '.join(WORKLOADS)} (default: %(default)s)",
    )
    parser.add_argument(
        "--seconds", type=float, default=20, help="length of a recording (default: %(default)s)"
    )
    parser.add_argument(
        "--races", type=_races, default=12, help="paired timings per program (default: %(default)s)"
    )
    parser.add_argument(
        "--prepare", action="store_true", help="only download, record and build; measure nothing"
    )
    parser.add_argument(
        "--reuse",
        action="store_true",
        help="export from the last recordings made with these settings, instead of recording anew",
    )
    parser.add_argument(
        "--worst",
        type=int,
        default=0,
        metavar="N",
        help="accuracy: list the N functions that lose the most overlap",
    )
    parser.add_argument(
        "--record-flags",
        type=str.split,
        default=[],
        metavar="FLAGS",
        help="more options for `forerun record`, as in --record-flags='--trace-length 64'",
    )
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=_DAEMON_PARTS + _HEAP_PARTS,
        default=_DAEMON_PARTS + _HEAP_PARTS,
        metavar="PART",
        help=f"only these parts of daemon ({', '.join(_DAEMON_PARTS)})"
        f" or heap ({', '.join(_HEAP_PARTS)})",
    )
