"""Huge-page text, secret memory and exited processes, whose kernel structures differ by version."""

import json
import unittest
from collections import Counter

from ..bench.commands import FORERUN, REPOSITORY, run
from .guest import Guest

_SOURCES = REPOSITORY / "tests/programs/mappings"
_SCRIPT = """
record() {
  forerun record -F 200 -o /tmp/out --stats /tmp/stats.json -- "$@" >&2
  tr -d '\\n' </tmp/stats.json
  echo
}
echo 4 >/proc/sys/vm/nr_hugepages
record remapped_text hugetlb later
test -s /tmp/out/remapped_text.prof
record sh -c 'kill -STOP $PPID; exit_at_once; kill -CONT $PPID'
secret_memory || status=$?
if [ $status != 77 ]; then record secret_memory data; fi
"""


class MappingsTest(unittest.TestCase):
    def test_linux_6_1(self) -> None:
        self._check_mappings("6.1")

    def test_linux_6_12(self) -> None:
        (secret,) = self._check_mappings("6.12")
        self.assertGreater(secret["device_memory"], secret.total() / 2, secret)

    def _check_mappings(self, kernel: str) -> list[Counter[str]]:
        """Returns the trace ends of secret_memory, if the kernel has memfd_secret."""
        with Guest(kernel) as guest:
            flags = "-O2 -g -fpseudo-probe-for-profiling -no-pie -DCALLEE_ALIGNMENT=0x200000"
            flags += " -DTIME_SCALE=25"  # An emulated recorder takes seconds to load its tables.
            for source in ("remapped_text.c", "secret_memory.c", "exit_at_once.cpp"):
                program = guest.path(f"/tmp/{source}").with_suffix("")
                run("clang-22", *flags.split(), _SOURCES / source, "-lstdc++", "-o", program)
                guest.add_program(program)
            guest.add_program(FORERUN)
            huge, exited, *secret = map(json.loads, guest.run_script(_SCRIPT).splitlines())

        self.assertGreater(huge["stack_ends"]["complete"], huge["samples"] / 3, huge)
        self.assertGreater(huge["trace_ends"]["foreign_code"], 20, huge)
        self.assertGreater(exited["samples"], 10, exited)
        self.assertNotIn("process_gone", exited["lost"])
        return [Counter(stats["trace_ends"]) for stats in secret]
