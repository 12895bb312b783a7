import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from ..bench.commands import FORERUN, REPOSITORY, run
from .fixture import FAST, DaemonTest, forerun

SAMPLER = FORERUN.with_name("libforerun_heap.so")


class HeapTest(DaemonTest):
    def setUp(self) -> None:
        super().setUp()
        self.program = self.folder / "app"
        source = REPOSITORY / "tests/programs/heap/contexts.cpp"
        run("clang++-22", "-O2", "-g", source, "-o", self.program)

    def export(self, source: Path) -> str:
        flags = "--format memprof --heap-cold-after 2s -o".split()
        result = forerun("export", source, "--binary", self.program, *flags, self.folder / "out")
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stderr

    def test_follows_objects_across_snapshots_in_the_selected_processes(self) -> None:
        daemon = self.start("--heap", "--interval", "500ms", *FAST)
        preloaded = {**os.environ, "LD_PRELOAD": str(SAMPLER)}
        # The process that first shows the daemon these files is gone before it can open them.
        os.kill(daemon.pid, signal.SIGSTOP)
        subprocess.run([self.program, "0"], env=preloaded, check=True)  # Not in the cgroup.
        target = self.sampled.start(self.program, "3", env=preloaded)
        time.sleep(0.1)
        target.send_signal(signal.SIGSTOP)
        os.kill(daemon.pid, signal.SIGCONT)
        daemon.take_snapshot()
        target.send_signal(signal.SIGCONT)
        self.assertEqual(target.wait(), 0)
        self.assertEqual(daemon.stop(), 0, daemon.log())

        self.assertGreater(len(daemon.snapshots()), 3)
        summary = self.export(daemon.store)
        self.assertRegex(summary, r"Cold: 537 MB in 1 context\n.* make_idle .*\n +1 sampled")
        merged = self.folder / "merged.frs"
        run(FORERUN, "merge", daemon.store, "-o", merged)
        self.assertEqual(self.export(merged), summary)

    def test_finds_any_copy_of_the_sampler_and_probes_allocators_without_one(self) -> None:
        copy = shutil.copy(SAMPLER, self.folder / "copy.so")
        daemon = self.start("--heap", "--heap-budget", "50%", "--interval", "200ms", *FAST)
        self.sampled.start(self.program, "60", env={**os.environ, "LD_PRELOAD": str(copy)})
        self.sampled.start(self.program, "60")

        def has_both() -> bool:
            flags = "--format memprof -o /dev/null --binary".split()
            summary = forerun("export", daemon.store, *flags, self.program).stderr
            return "Wrote" in summary and " 0 from" not in summary

        daemon.wait_for(has_both, "allocations from both kinds of probe")
