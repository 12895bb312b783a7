"""Both kinds of heap probe work under older kernels, and leave their targets unharmed."""

import unittest

from ..bench.commands import FORERUN, REPOSITORY, run
from .guest import Guest

_SCRIPT = """
flags="--heap -F 100 -o /tmp/out"
forerun record $flags -- contexts 1 2>&1
echo ====
START_FILE=/tmp/go contexts 1 &
target=$!
sleep 1
forerun record $flags -p $target -d 100ms 2>&1
echo ====
forerun record $flags --heap-budget 100 -p $target 2>/tmp/log &
until grep -q 'Watching\\|forerun: [^w]' /tmp/log; do sleep 1; done
touch /tmp/go
wait $target
wait $!
cat /tmp/log
"""


class HeapTest(unittest.TestCase):
    def test_linux_6_1(self) -> None:
        self._check_recording("6.1", within_budget="too slowly to hold a budget")

    def test_linux_6_12(self) -> None:
        self._check_recording("6.12", within_budget="before they were attached")

    def _check_recording(self, kernel: str, within_budget: str) -> None:
        with Guest(kernel) as guest:
            program = guest.path("/tmp/contexts")
            source = REPOSITORY / "tests/programs/heap/contexts.cpp"
            run("clang++-22", "-O2", "-g", source, "-o", program)
            guest.add_program(program)
            guest.add_program(FORERUN)
            guest.add_program(
                FORERUN.with_name("libforerun_heap.so"), "/lib/forerun/libforerun_heap.so"
            )
            with_sampler, by_default, with_probes = guest.run_script(_SCRIPT).split("====")

        self.assertRegex(with_sampler, r"[1-9]\d* from the sampler, 0 from allocator probes")
        self.assertIn(within_budget, by_default)
        self.assertRegex(with_probes, r" 0 from the sampler, [1-9]\d* from allocator probes")
        for summary in (with_sampler, with_probes):
            self.assertRegex(summary, r"537 MB +allocate .* < make_idle .* < main")
