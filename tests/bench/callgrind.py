"""Exact execution counts of a program's run, from valgrind's callgrind."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .cache import cached
from .commands import Word, run
from .disassembly import Instruction, disassemble

OUTSIDE = "(another binary)"

_FLAGS = [
    "--tool=callgrind",
    "--dump-instr=yes",
    "--dump-line=no",
    "--compress-pos=no",
    "--compress-strings=no",
    "--skip-plt=no",  # Or a stub's instructions would count as the call's.
    "--separate-callers=3",  # More than one, to see past tail calls.
]


@dataclass
class ExactCounts:
    # By instruction address, for each caller: the nearest other function on the stack.
    by_caller: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    # By the addresses of the call or jump and of its target, when both are in the binary.
    calls: Counter[tuple[int, int]] = field(default_factory=Counter)

    def by_address(self) -> Counter[int]:
        total: Counter[int] = Counter()
        for counts in self.by_caller.values():
            total.update(counts)
        return total


@dataclass
class _Context:
    """A function under one chain of callers, as callgrind splits them."""

    counts: Counter[int] = field(default_factory=Counter)
    # How it was entered: from which context, and by which instruction if one of the binary's.
    entries: Counter[tuple[str, Instruction | None]] = field(default_factory=Counter)


def _caller(name: str, function: str, contexts: Mapping[str, _Context]) -> str:
    """Names the caller that a stack would show. To callgrind, a tail call is one more frame."""
    seen = set()
    while True:
        seen.add(name)
        entries = [entry for entry, _ in contexts[name].entries.most_common()]
        name, site = next((entry for entry in entries if entry[0] not in seen), ("", None))
        if site is None:
            return OUTSIDE
        if site.is_call and site.function != function:
            return site.function


def _parse(text: str, binary_name: str, code: Mapping[int, Instruction]) -> ExactCounts:
    exact = ExactCounts()
    contexts: dict[str, _Context] = defaultdict(_Context)
    name = callee = ""
    inside = False
    callee_inside = None  # Unless it is stated, the callee is in the caller's object.
    lines = iter(text.splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if line.startswith("0x") and inside:
            address, count = line.split()
            if int(address, 16) in code:
                contexts[name].counts[int(address, 16)] += int(count)
        elif key == "ob":
            inside = Path(value).name == binary_name
        elif key == "cob":
            callee_inside = Path(value).name == binary_name
        elif key == "fn":
            name = value
        elif key == "cfn":
            callee = value
        elif key == "calls":
            count, target = value.split()
            address, *_ = next(lines).split()
            site = code.get(int(address, 16)) if inside else None
            contexts[callee].entries[name, site] += int(count)
            if site and callee_inside is not False:
                exact.calls[site.address, int(target, 16)] += int(count)
            callee_inside = None

    for name, context in list(contexts.items()):
        if context.counts:
            function = code[min(context.counts)].function
            exact.by_caller[_caller(name, function, contexts)].update(context.counts)
    return exact


def count_exactly(binary: Path, arguments: Sequence[Word], cwd: Path) -> ExactCounts:
    def fill(folder: Path) -> None:
        # Debian 12's valgrind cannot read clang's DWARF 5.
        stripped = folder / binary.name
        run("llvm-objcopy-22", "--strip-debug", binary, stripped)
        command = ["valgrind", *_FLAGS, f"--callgrind-out-file={folder}/counts"]
        run(*command, stripped, *arguments, cwd=cwd, keep_output=False)

    inputs: list[Word] = [binary, *arguments, *_FLAGS]
    counts = cached(f"{binary.name}-callgrind", inputs, fill) / "counts"
    by_address = {instruction.address: instruction for instruction in disassemble(binary)}
    return _parse(counts.read_text(), binary.name, by_address)
