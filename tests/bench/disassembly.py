"""A binary's functions and instructions, as llvm-objdump sees them."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .cache import cached
from .commands import run

_FUNCTION = re.compile(r"([0-9a-f]+) <(.+)>:")
_INSTRUCTION = re.compile(r" *([0-9a-f]+):\s+(?:notrack\s+)?(\S+)\s*(\S*)")


@dataclass(frozen=True, slots=True)
class Instruction:
    address: int
    function: str
    mnemonic: str
    operand: str  # The first, in AT&T syntax.

    @property
    def is_call(self) -> bool:
        return self.mnemonic.startswith("call")

    @property
    def is_jump(self) -> bool:
        return self.mnemonic.startswith("j")

    @property
    def is_indirect(self) -> bool:
        return self.operand.startswith("*")

    @property
    def ends_block(self) -> bool:
        return self.is_jump or self.mnemonic.startswith(("ret", "ud2", "int3"))


@cache
def disassemble(binary: Path) -> list[Instruction]:
    """Returns the instructions of .text, which leaves out PLT stubs, in address order."""

    def fill(folder: Path) -> None:
        listing = run("llvm-objdump-22", "-d", "--section=.text", "--no-show-raw-insn", binary)
        (folder / "listing").write_text(listing)

    listing = cached(f"{binary.name}-listing", [binary], fill) / "listing"
    instructions = []
    function = ""
    for line in listing.read_text().splitlines():
        if match := _INSTRUCTION.match(line):
            instructions.append(Instruction(int(match[1], 16), function, match[2], match[3]))
        elif match := _FUNCTION.match(line):
            function = match[2]
    return instructions
