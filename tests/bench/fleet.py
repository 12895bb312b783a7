"""`forerun export` and `merge` over a fleet's snapshots: time and memory against their number."""

import ctypes
import filecmp
import re
import tempfile
import time
from pathlib import Path

from .cache import CACHE, cached
from .commands import FORERUN, Failure, progress
from .convert import Subject, measure, workload_subject
from .options import Options
from .table import print_table

_COUNTS = (100, 1_000, 10_000)
_RECORDINGS = 8
# At least as many samples as two busy CPUs give in 5 minutes at the daemon's 100 Hz.
_RECORDING_SECONDS = 6
_FREQUENCY = "--frequency=10000"
_INTERVAL_NS = 300 * 10**9
_PER_DAY = 288
# The header's id and the length of its host, after which come two times. See docs/formats.md.
_HEADER = re.compile(rb"\x20[0-9a-f]{32}(.)", re.DOTALL)


def _recordings(subject: Subject) -> list[bytes]:
    def fill(folder: Path) -> None:
        for _ in range(_RECORDINGS):
            subject.record(_FREQUENCY, "-o", folder)

    folder = cached(f"{subject.binary.name}-snapshots", [subject.binary], fill)
    return [file.read_bytes() for file in sorted(folder.glob("*.frs"))]


def _leb128(nanoseconds: int) -> bytes:
    """Nine bytes hold any time from 1972 to 2116."""
    return bytes(nanoseconds >> 7 * at & 0x7F | (0x80 if at < 8 else 0) for at in range(9))


def _renamed(snapshot: bytes, number: int, end_ns: int) -> bytes:
    """Returns a snapshot with the same counts, but an id and a time span of its own."""
    header = _HEADER.search(snapshot)
    assert header
    times = header.end() + header[1][0]
    body = bytearray(snapshot[:-8])
    body[header.start() + 1 : header.start(1)] = b"%032x" % number
    body[times : times + 18] = _leb128(end_ns - _INTERVAL_NS) + _leb128(end_ns)
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.restype = ctypes.c_uint64
    return bytes(body) + int(checksum(bytes(body), len(body))).to_bytes(8, "little")


def _row(binary: Path, fleet: Path, count: int) -> list[str]:
    progress(f"exporting and merging {count} snapshots of {binary.name}")
    direct, merged, indirect = (fleet.with_name(name) for name in ("a.prof", "m.frs", "b.prof"))
    seconds, peak = measure(FORERUN, "export", fleet, "--binary", binary, "-o", direct)
    merge_seconds, merge_peak = measure(FORERUN, "merge", fleet, "--force", "-o", merged)
    seconds_after, _ = measure(FORERUN, "export", merged, "--binary", binary, "-o", indirect)
    if not filecmp.cmp(direct, indirect, shallow=False):
        raise Failure("the merged file gives another profile than its inputs")
    return [
        f"{count:,}",
        f"{sum(file.stat().st_size for file in fleet.rglob('*.frs')) / 1e6:,.0f}",
        f"{seconds:.1f}",
        f"{seconds / count * 1000:.1f}",
        f"{peak:.0f}",
        f"{merge_seconds:.1f}",
        f"{merge_peak:.0f}",
        f"{merged.stat().st_size / 1e6:.0f}",
        f"{seconds_after:.1f}",
    ]


def main(options: Options) -> None:
    subject = workload_subject("sqlite", _RECORDING_SECONDS)
    recordings = _recordings(subject)
    if options.prepare:
        return
    rows = []
    now = time.time_ns()
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:  # /tmp may be too small.
        fleet = Path(scratch, "fleet")
        for number in range(max(_COUNTS)):
            host, age = divmod(number, _PER_DAY)
            file = fleet / f"host{host}/{age}.frs"
            file.parent.mkdir(parents=True, exist_ok=True)
            recording = recordings[number % len(recordings)]
            file.write_bytes(_renamed(recording, number, now - age * _INTERVAL_NS))
            if number + 1 in _COUNTS:
                rows.append(_row(subject.binary, fleet, number + 1))
    header = ["snapshots", "MB", "export s", "ms each", "peak MB"]
    header += ["merge s", "peak MB", "merged MB", "export merged s"]
    print_table(f"A fleet's snapshots of {subject.binary.name}", header, rows)
