"""Reading the counts that forerun exports."""

import json
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from .blocks import Range
from .callgrind import OUTSIDE
from .disassembly import Instruction


@dataclass
class BoltProfile:
    ranges: list[Range] = field(default_factory=list)
    branches: Counter[tuple[int, int]] = field(default_factory=Counter)


def read_bolt_profile(file: Path) -> BoltProfile:
    profile = BoltProfile()
    for line in file.read_text().splitlines():
        match line.split():
            case ["F", first, last, count]:
                profile.ranges.append((int(first, 16), int(last, 16), int(count)))
            case ["B", source, target, count, _]:
                profile.branches[int(source, 16), int(target, 16)] += int(count)
    return profile


def read_ranges_by_caller(file: Path, code: list[Instruction]) -> dict[str, list[Range]]:
    """Groups the ranges of `--format counts` by the nearest other function on their stack."""
    addresses = [instruction.address for instruction in code]

    def function_before(address: int) -> str:
        inside = addresses[0] < address <= addresses[-1] + 1
        return code[bisect_left(addresses, address) - 1].function if inside else OUTSIDE

    ranges = defaultdict(list)
    with file.open() as lines:
        for entry in map(json.loads, lines):
            if entry["kind"] == "range":
                function = function_before(entry["from"] + 1)
                callers = map(function_before, reversed(entry["context"]))
                caller = next((name for name in callers if name != function), OUTSIDE)
                ranges[caller].append((entry["from"], entry["to"], entry["count"]))
    return ranges
