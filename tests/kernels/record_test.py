"""The BPF program passes older verifiers, and traces and unwinds correctly under those kernels."""

import json
import re
import unittest
from collections import Counter

from ..bench.builds import PROBES
from ..bench.commands import FORERUN, REPOSITORY, run
from .guest import Guest

# Emulation is so slow that only a short trace is complete before the time limit, and that
# the default rate would leave the guest little time for anything else.
_SCRIPT = """
uname -r
forerun record -F 200 --trace-length 16 -o /tmp/out --stats /tmp/stats.json -- two_callers >&2
test -s /tmp/out/two_callers.prof
cat /tmp/stats.json
echo "=== profile"
forerun export /tmp/out --binary /bin/two_callers --format text --csspgo-preinliner=0 \\
  --gen-cs-nested-profile=0 --csprof-merge-cold-context=0 -o /tmp/profile >&2
cat /tmp/profile
echo 500 >/proc/sys/kernel/perf_event_max_sample_rate
forerun record -o /tmp/out -- true 2>&1 | grep 'max_sample_rate is 500' >&2
"""

# For each caller of `callee`: two of its call targets, and the first one's share of their calls.
_EXPECTED_SHARES = [
    ("hopeful", "on_true", "on_false", 0.90),
    ("doubtful", "on_true", "on_false", 0.20),
    ("hopeful", "_ZNK6Square4drawEv", "_ZNK6Circle4drawEv", 0.75),
    ("doubtful", "_ZNK6Square4drawEv", "_ZNK6Circle4drawEv", 0.25),
]


def _count_calls(profile: str, caller: str, target: str) -> int:
    """Counts the calls to `target` in the context main, `caller`, callee of a flat text profile."""
    bodies = re.findall(rf"^\[main:\d+ @ {caller}:\d+ @ callee\].*\n((?: .*\n)*)", profile, re.M)
    return sum(map(int, re.findall(rf" {target}:(\d+)", "".join(bodies))))


class RecordTest(unittest.TestCase):
    def test_linux_6_1(self) -> None:
        self._check_recording("6.1")

    def test_linux_6_12(self) -> None:
        self._check_recording("6.12")

    def _check_recording(self, kernel: str) -> None:
        with Guest(kernel) as guest:
            program = guest.path("/tmp/two_callers")
            source = REPOSITORY / "tests/programs/targets/two_callers.cpp"
            # The guest's CPU time includes the time for which the host runs something else.
            repeat = "-DREPEAT=for (int turn = 0; turn < 12000000; ++turn)"
            run("clang++-22", "-O2", *PROBES, repeat, source, "-o", program)
            guest.add_program(program)
            guest.add_program(FORERUN)
            release, _, output = guest.run_script(_SCRIPT).partition("\n")

        self.assertTrue(release.startswith(f"{kernel}."), release)
        report, _, profile = output.partition("=== profile")
        stats = json.loads(report)
        self.assertEqual(stats["branch_source"], "runahead")
        for tally in ("trace_ends", "stack_ends"):
            ends = Counter(stats[tally])
            with self.subTest(tally):
                self.assertGreater(ends["complete"], max(100, ends.total() / 2), ends)
        for caller, first, second, expected_share in _EXPECTED_SHARES:
            with self.subTest(caller=caller, target=first):
                counts = [_count_calls(profile, caller, target) for target in (first, second)]
                self.assertGreater(sum(counts), 100, profile)
                self.assertAlmostEqual(counts[0] / sum(counts), expected_share, delta=0.05)
