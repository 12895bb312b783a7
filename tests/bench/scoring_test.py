"""The benchmarks' yardsticks give known answers on small cases."""

import math
import tempfile
import unittest
from pathlib import Path

from .blocks import Blocks
from .callgrind import count_exactly
from .commands import run
from .disassembly import disassemble
from .overlap import grouped_overlap, whole_overlap
from .ratio import Ratio

_PROGRAM = """
volatile int sink;
#define NOINLINE __attribute__((noinline))
NOINLINE void leaf(int n) { if (n % 4 == 0) sink = n; }
NOINLINE void other(int n) { sink = -n; }
NOINLINE void forward(int n) { __attribute__((musttail)) return leaf(n); }
NOINLINE void through_tail_call(void) { forward(1); sink = 0; }
void (*volatile targets[])(int) = {leaf, leaf, other};
int main(void) {
  for (volatile int i = 0; i < 300; i++) targets[i % 3](i);
  for (volatile int i = 0; i < 7; i++) through_tail_call();
}
"""


class OverlapTest(unittest.TestCase):
    def test_weights_groups_by_exact_count(self) -> None:
        exact = {"hot": {1: 60, 2: 30}, "missed": {3: 10}}
        estimated = {"hot": {1: 5, 2: 5}}
        self.assertAlmostEqual(grouped_overlap(estimated, exact), 0.9 * (1 / 2 + 1 / 3))
        self.assertAlmostEqual(whole_overlap(estimated, exact), 0.5 + 0.3)


class RatioTest(unittest.TestCase):
    def test_interval_follows_students_t(self) -> None:
        ratio = Ratio.of_pairs([math.exp(log) for log in range(5)], [1] * 5)
        self.assertAlmostEqual(ratio.log, 2)
        self.assertAlmostEqual(ratio.log_margin, 2.776 * math.sqrt(0.5), delta=0.005)


class ExactCountsTest(unittest.TestCase):
    def test_counts_blocks_callers_and_call_targets(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "known.c").write_text(_PROGRAM)
            run("clang-22", "-O2", "known.c", "-o", "known", cwd=folder)
            code = disassemble(folder / "known")
            exact = count_exactly(folder / "known", [], folder)

        entry = {i.function: i.address for i in reversed(code)}
        blocks = Blocks(code, exact.by_address())
        leaf = blocks.from_instructions(exact.by_address())["leaf"]
        self.assertEqual(leaf[entry["leaf"]], 207)
        self.assertIn(50, leaf.values())
        self.assertEqual(exact.by_caller["main"][entry["leaf"]], 200)
        self.assertEqual(exact.by_caller["through_tail_call"][entry["leaf"]], 7)
        (site,) = (i.address for i in code if i.function == "main" and i.is_call and i.is_indirect)
        self.assertEqual(exact.calls[site, entry["leaf"]], 200)
        self.assertEqual(exact.calls[site, entry["other"]], 100)
