"""Machine basic blocks, the unit in which estimated and exact counts are compared."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping

from .disassembly import Instruction

# The addresses of a straight run's first and last instruction, and how often it ran.
Range = tuple[int, int, float]
# For each function, the counts of its blocks by address.
BlockCounts = dict[str, dict[int, float]]


class Blocks:
    """The blocks of a binary, each counted at one instruction. Calls do not end a block."""

    def __init__(self, code: list[Instruction], executed: Counter[int]) -> None:
        targets = {int(i.operand, 16) for i in code if i.is_jump and not i.is_indirect}
        self._functions: dict[int, str] = {}
        starting = True
        for previous, this in zip([code[0], *code], code):
            starting |= previous.ends_block or previous.function != this.function
            starting |= this.address in targets
            # callgrind counts each repetition of a string instruction, so none can stand for a
            # block. Any other that ran more often than the one before is a jump table's target.
            if not this.mnemonic.startswith("rep"):
                if starting or executed[this.address] > executed[previous.address]:
                    self._functions[this.address] = this.function
                starting = False
        self._addresses = list(self._functions)

    def from_instructions(self, counts: Mapping[int, int]) -> BlockCounts:
        return self.from_ranges((address, address, count) for address, count in counts.items())

    def from_ranges(self, ranges: Iterable[Range]) -> BlockCounts:
        counts: BlockCounts = {}
        addresses = self._addresses
        for first, last, count in ranges:
            for address in addresses[bisect_left(addresses, first) : bisect_right(addresses, last)]:
                function = counts.setdefault(self._functions[address], {})
                function[address] = function.get(address, 0) + count
        return counts
