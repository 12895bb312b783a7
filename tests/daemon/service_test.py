"""Starting, reloading and stopping, and what the daemon says of itself."""

import ctypes
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from ..bench.commands import Failure, run
from ..bench.service import Cgroup
from .fixture import FAST, SOURCES, DaemonTest, forerun, spinner


def _unpacked(snapshot: Path) -> bytes:
    """The file's bytes, and those of each zstd frame in it."""
    zstd, packed = ctypes.CDLL("libzstd.so.1"), snapshot.read_bytes()
    frames, buffer = [packed], ctypes.create_string_buffer(1 << 20)
    for start in re.finditer(re.escape(b"\x28\xb5\x2f\xfd"), packed):
        rest = packed[start.start() :]
        length = zstd.ZSTD_findFrameCompressedSize(rest, len(rest))
        size = zstd.ZSTD_decompress(buffer, len(buffer), rest, max(length, 0))
        frames.append(buffer.raw[: max(size, 0)])
    return b"".join(frames)


class ServiceTest(DaemonTest):
    def test_snapshots_come_on_request_and_at_shutdown(self) -> None:
        daemon = self.start(*FAST)
        self.run_sampled(spinner("first"), "200")
        requested = daemon.take_snapshot()
        self.run_sampled(spinner("second"), "200")
        self.assertEqual(daemon.stop(), 0)

        (last,) = set(daemon.snapshots()) - {requested}
        self.assertGreater(self.count("first", requested), 0)
        self.assertGreater(self.count("second", last), 0)
        self.assertRaisesRegex(Failure, "no samples", self.count, "first", last)
        self.assertEqual(daemon.notices[-1], "STOPPING=1")

    def test_snapshots_come_at_each_interval_and_expire(self) -> None:
        daemon = self.start("--interval", "100ms", "--keep-for", "1s")
        oldest = daemon.wait_for(daemon.snapshots, "a snapshot")[0]
        daemon.wait_for(lambda: not oldest.exists(), "it to expire")
        self.assertLessEqual(len(daemon.snapshots()), 13)

    def test_the_store_is_private_and_holds_no_arguments_or_environment(self) -> None:
        daemon = self.start(*FAST, wrapper=("sh", "-c", 'umask 0 && exec "$@"', "sh"))
        self.run_sampled("env", "KEY=hush-1", spinner("first"), "300", "0", "hush-2")
        content = _unpacked(daemon.take_snapshot())
        daemon.wait_for(lambda: list(daemon.store.glob("profiles/*.prof")), "a profile")
        daemon.stop()

        self.assertIn(bytes(spinner("first")), content)
        self.assertNotIn(b"hush", content)
        for path in [daemon.store, *daemon.store.rglob("*")]:
            self.assertEqual(path.stat().st_mode & 0o027, 0, path)

    def test_a_reload_applies_the_file_unless_it_has_a_mistake(self) -> None:
        daemon = self.start("--cpu-budget", "100%")
        daemon.config.write_text("frequency = 500\ncpu-budget = 1%\n")
        daemon.reload()
        self.assertEqual(daemon.status()["frequency_hz"], 500)
        self.assertEqual(daemon.status()["cpu_budget_share"], 1, "an option outranks the file")

        daemon.config.write_text("frequency = 200\n\ninterval = soon\n")
        daemon.reload()
        self.assertEqual(daemon.status()["frequency_hz"], 500)
        self.assertIn(f"keeping the old settings: {daemon.config}:3: `interval =", daemon.log())
        self.assertEqual(daemon.notices.count("RELOADING=1"), 2)

    def test_a_bad_file_prevents_the_start(self) -> None:
        (self.folder / "forerun.conf").write_text("# Ours.\nintervall = 5m\n")
        self.assertRaisesRegex(Failure, "forerun.conf:2: .*no such setting", self.start)
        self.assertFalse((self.folder / "store").exists())

    def test_it_feeds_the_watchdog_and_gives_the_journal_priorities(self) -> None:
        (log := self.folder / "log").touch()
        stream = f"JOURNAL_STREAM={log.stat().st_dev}:{log.stat().st_ino}"
        daemon = self.start(wrapper=("env", "WATCHDOG_USEC=300000", stream))
        daemon.wait_for_notice("WATCHDOG=1", 3)
        daemon.config.write_text("nonsense")
        daemon.reload()
        self.assertRegex(daemon.log(), "^<6>sampling .*\n<4>keeping the old settings")

    def test_status_in_its_three_forms(self) -> None:
        daemon = self.start(*FAST, "--metrics-file", self.folder / "forerun.prom")
        self.run_sampled(self.install("first", 'my "app"\n'), "200")
        daemon.reload()

        text = forerun("status", "--store", daemon.store)
        self.assertEqual(text.returncode, 0)
        self.assertRegex(text.stdout, f"running for .*\nSampling: +{self.sampled.path}\n")
        self.assertRegex(text.stdout, rf'\d+ +\d+% +[0-9a-f]{{16}} +{self.folder}/my "app".+\n')
        samples = self.samples(daemon, "first")
        self.assertGreater(samples, 50)
        metrics = (self.folder / "forerun.prom").read_text()
        self.assertRegex(metrics, rf'forerun_binary_samples.*my \\"app\\".*}} {samples}\n')
        label = r'\w+="([^"\\\n]|\\[\\"n])*"'
        line = rf"# (HELP|TYPE) \w+ .+|forerun_\w+(\{{{label}(,{label})*\}})? [-+.e0-9]+"
        self.assertEqual([row for row in metrics.splitlines() if not re.fullmatch(line, row)], [])

        os.kill(daemon.pid, signal.SIGKILL)
        daemon.process.wait()
        stopped = forerun("status", "--store", daemon.store, "--json")
        self.assertEqual((stopped.returncode, json.loads(stopped.stdout)["running"]), (3, False))

    def test_it_has_no_network_socket(self) -> None:
        daemon = self.start()
        sockets = run("ss", "--all", "--processes", "--tcp", "--udp", "--raw", "--packet")
        self.assertNotIn(f"pid={daemon.pid},", sockets)


class SelectionTest(DaemonTest):
    def test_by_cgroup_and_executable(self) -> None:
        (self.folder / "forerun.conf").write_text("executable = fir*\n")
        daemon = self.start(*FAST)
        run(spinner("first"), "400")
        for function in ("first", "second"):
            self.run_sampled(spinner(function), "150")
        daemon.take_snapshot()
        daemon.config.write_text(f"executable = {spinner('second')}\n")
        daemon.reload()
        self.assertEqual(self.samples(daemon, "second"), 0)
        for function in ("first", "second"):
            self.run_sampled(spinner(function), "150")
        daemon.stop()
        self.assert_profiled(daemon, "first", 150)
        self.assert_profiled(daemon, "second", 150)

    def test_by_unit_across_its_restarts(self) -> None:
        daemon = self.start(*FAST, "--unit", "app")
        (units := self.sampled.path / "system.slice").mkdir()
        for name, function in [("app", "first"), ("other", "second"), ("app", "first")]:
            with Cgroup(units / f"{name}.service") as unit:
                daemon.reload()  # Sooner than it would look by itself.
                run(*unit.entering(spinner(function), "150"))
        daemon.stop()
        self.assert_profiled(daemon, "first", 450)
        self.assertEqual(self.samples(daemon, "second"), 0)

    def test_record_selects_units_too(self) -> None:
        record = ("record", "-o", self.folder, "-d", "500ms", "--cgroup", self.sampled.path)
        for name, function in [("app", "first"), ("other", "second")]:
            unit = self.enterContext(Cgroup(self.sampled.path / f"{name}.service"))
            unit.start(spinner(function), "100000", stdout=subprocess.DEVNULL)
        self.assertEqual(forerun(*record, "--unit", "app").returncode, 0)
        self.assertEqual([profile.stem for profile in self.folder.glob("*.prof")], ["first"])
        self.assertIn("no running unit matches ap.service", forerun(*record, "--unit", "ap").stderr)


class BudgetTest(DaemonTest):
    def test_a_small_budget_lowers_the_rate(self) -> None:
        share = 0.2 / (os.cpu_count() or 1)
        (self.folder / "forerun.conf").write_text(f"cpu-budget = {100 * share}%")
        daemon = self.start("--frequency", "1000")
        daemon.config.write_text(f"cpu-budget = {max(share, 0.01)}%")
        self.start_sampled(spinner("first"), "100000")
        daemon.wait_for(lambda: int(daemon.reload()["frequency_hz"]) < 100, "a lower rate")
        self.assertIn("lowered from 1000", forerun("status", "--store", daemon.store).stdout)

    def test_a_snapshot_comes_early_to_hold_the_memory_budget(self) -> None:
        maze = self.folder / "maze"
        run("clang++-22", "-std=c++20", "-O1", SOURCES / "../report/maze.cpp", "-o", maze)
        daemon = self.start(
            "--frequency", "5000", "--cpu-budget", "100%", "--memory-budget", "100MB"
        )
        self.sampled.start(maze, "100000")
        peak = 0
        while not daemon.snapshots():
            peak = max(peak, daemon.memory_bytes())
        self.sampled.kill()
        status = daemon.reload()
        self.assertGreater(status["snapshots_early"], 0)
        self.assertLess(peak, status["memory_budget_bytes"])

    def test_counts_do_not_depend_on_the_rate(self) -> None:
        daemon = self.start("--cpu-budget", "100%", "--profiles", "no")
        program = spinner("phases", source="phases.c")
        # One snapshot has both rates, and the next only the lower one.
        for frequency, phase in [(2000, "warm"), (2000, "early"), (250, "late"), (250, "late")]:
            daemon.config.write_text(f"frequency = {frequency}")
            daemon.reload()
            self.run_sampled(program, phase, "400")
            if phase == "late":
                daemon.take_snapshot()
        early, late = (self.count(phase, program=program) for phase in ("early", "late"))
        self.assertAlmostEqual(late / early, 2, delta=0.7)
