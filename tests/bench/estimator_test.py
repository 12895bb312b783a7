"""The estimated counts of a recording have a minimum overlap with callgrind's exact ones."""

import os
import tempfile
import unittest
from pathlib import Path

from .blocks import Blocks
from .builds import PROBES
from .callgrind import count_exactly
from .commands import FORERUN, REPOSITORY, run
from .disassembly import disassemble
from .estimates import read_bolt_profile
from .overlap import whole_overlap
from .recording import Recording

_MIN_OVERLAP = 0.90


class EstimatorTest(unittest.TestCase):
    def setUp(self) -> None:
        if os.geteuid() != 0:
            self.assertNotIn("CI", os.environ, "recording needs root")
            self.skipTest("recording needs root")
        self._directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_biased_program_needs_the_estimator(self) -> None:
        source = REPOSITORY / "tests/programs/targets/uneven_traces.c"
        estimated, raw = self._measure_overlaps(source, ["200"], ["8000"])
        self.assertGreater(estimated, _MIN_OVERLAP)
        self.assertLess(raw, _MIN_OVERLAP, "the minimum would not detect a missing estimator")

    def test_example_program(self) -> None:
        source = REPOSITORY / "examples/fraud_rules.cpp"
        estimated, _ = self._measure_overlaps(source, ["1", "20000"], ["1", "2000000"])
        self.assertGreater(estimated, _MIN_OVERLAP)

    def _measure_overlaps(
        self, source: Path, counted_arguments: list[str], recorded_arguments: list[str]
    ) -> tuple[float, float]:
        """Returns the whole-program overlap of the estimated counts and of the raw counts.

        callgrind is slow, so `counted_arguments` select a shorter run of the same work.
        """
        binary = self._directory / source.stem
        compiler = "clang-22" if source.suffix == ".c" else "clang++-22"
        run(compiler, "-O2", *PROBES, source, "-o", binary)
        executed = count_exactly(binary, counted_arguments, self._directory).by_address()
        blocks = Blocks(disassemble(binary), executed)
        exact = blocks.from_instructions(executed)

        # The high rate gives the evidence of a longer recording.
        options = ["-F", "5000", "-o", str(self._directory / "out")]
        run(FORERUN, "record", *options, "--", binary, *recorded_arguments)
        recording = Recording(binary, self._directory)
        estimated, raw = (
            whole_overlap(blocks.from_ranges(read_bolt_profile(export).ranges), exact)
            for export in (recording.export("bolt"), recording.export("bolt", "--raw-counts"))
        )
        print(f"{source.name}: overlap {estimated:.1%}, with --raw-counts {raw:.1%}")
        return estimated, raw
