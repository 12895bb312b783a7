"""The time and memory of every command and format that reads a snapshot, at two sizes."""

import tempfile
from dataclasses import replace
from pathlib import Path

from .commands import FORERUN, Word, progress
from .convert import Subject, measure, workload_subject
from .large_program import MODULES, large_program
from .options import Options
from .table import print_table
from .timing import rounds_lasting

_FORMATS = ["extbinary", "text", "bolt", "counts", "pprof", "folded"]
_HEAP_FORMATS = ["memprof", "memprof-yaml"]
# At this rate, 2 s give as many samples as a usual recording.
_FREQUENCY = "--frequency=10000"
_LENGTHS = {"": 2, " × 10": 20}


def _generated(seconds: float) -> Subject:
    calls = 100_000
    subject = Subject(large_program(), [str(calls), str(MODULES)])
    calls *= rounds_lasting(seconds, subject.binary, subject.arguments, subject.binary.parent)
    return replace(subject, arguments=[str(calls), str(MODULES)])


def _costs(subject: Subject, allocates: bool, scratch: Path) -> dict[str, str]:
    out = scratch / "out"
    subject.record(_FREQUENCY, "-o", out, *["--heap"] * allocates)
    formats = _FORMATS + _HEAP_FORMATS * allocates
    export: list[Word] = ["export", out, "--binary", subject.binary, "--format"]
    profiles = [scratch / name for name in formats if name in ("extbinary", "memprof")]
    commands: dict[str, list[Word]] = {
        **{f"export {name}": [*export, name, "-o", scratch / name] for name in formats},
        "report": ["report", out],
        "report --html": ["report", out, "--html", scratch / "page.html"],
        "merge": ["merge", out, "-o", scratch / "merged.frs"],
        "doctor": ["doctor", subject.binary, *profiles],
    }
    costs = {"snapshot": f"{next(out.glob('*.frs')).stat().st_size / 1e6:.1f} MB"}
    for name, arguments in commands.items():
        costs[name] = "{:.2f} s, {:.0f} MB".format(*measure(FORERUN, *arguments))
    return costs


def main(options: Options) -> None:
    subjects = {
        **{f"tcc{n}": (workload_subject("tcc", s), True) for n, s in _LENGTHS.items()},
        **{f"generated{n}": (_generated(s), False) for n, s in _LENGTHS.items()},
    }
    if options.prepare:
        return
    columns = []
    for name, (subject, allocates) in subjects.items():
        progress(f"recording {name}, and timing the commands")
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(_costs(subject, allocates, Path(scratch)))
    rows = [[row, *(column.get(row, "") for column in columns)] for row in columns[0]]
    print_table("Wall time and peak memory", ["", *subjects], rows)
