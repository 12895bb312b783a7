"""Small edits to a source tree, of the kind that make last week's profile stale."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from .builds import Builder
from .cache import cached
from .commands import run
from .disassembly import disassemble

# A file in the tree, and the line of a function's name.
Place = tuple[str, int]

# Never taken, but it changes the function's checksum and renumbers its probes.
_NEW_BRANCH = " { static volatile int broken; if (broken) __builtin_trap(); }"
_STATEMENTS_PER_NEW_LINE = 20


def hottest_functions(builder: Builder, limit: int) -> list[Place]:
    """Returns where the tree defines the functions that execute the most instructions."""
    binary = builder.with_probes()
    code = disassemble(binary)
    executed = builder.exact_counts().by_address()
    heat: Counter[str] = Counter()
    entries: dict[str, str] = {}
    for instruction in code:
        heat[instruction.function] += executed[instruction.address]
        entries.setdefault(instruction.function, hex(instruction.address))

    addresses = [entries[function] for function, count in heat.most_common() if count]
    answers = json.loads(run("llvm-symbolizer-22", "--output-style=JSON", "-e", binary, *addresses))
    places: list[Place] = []
    for answer in answers:
        function = answer["Symbol"][-1]  # The others are inlined into it.
        file = Path(function["StartFileName"])
        if file.is_relative_to(builder.tree) and function["StartLine"]:
            places.append((str(file.relative_to(builder.tree)), function["StartLine"]))
    return list(dict.fromkeys(places))[:limit]


def _edit(text: str, function_lines: Sequence[int], shift: int) -> str:
    lines = text.split("\n")
    for first in function_lines:
        body = next(i for i in range(first - 1, len(lines)) if "{" in lines[i])
        lines[body] = lines[body].replace("{", "{" + _NEW_BRANCH, 1)
    statements = [i for i, line in enumerate(lines) if line.rstrip().endswith(";")]
    for i in statements[::_STATEMENTS_PER_NEW_LINE]:
        lines[i] += "\n" * shift
    return "\n".join(lines)


def edited_tree(tree: Path, functions: Sequence[Place], shift: int) -> Path:
    """Copies a tree, adding a branch to each function and `shift` lines all over their files."""

    def fill(copy: Path) -> None:
        shutil.copytree(tree, copy, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".complete"))
        lines_by_file = defaultdict(list)
        for file, line in functions:
            lines_by_file[copy / file].append(line)
        for path, lines in lines_by_file.items():
            path.write_text(_edit(path.read_text("latin-1"), lines, shift), "latin-1")

    return cached("edited-tree", [str(tree), repr(functions), _NEW_BRANCH, str(shift)], fill)
