"""What is written stays written."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from ..bench.commands import Failure, run
from ..bench.service import Daemon, descriptor_facts, wait_for
from .fixture import FAST, SOURCES, DaemonTest, forerun, spinner


def _contents(daemon: Daemon) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in daemon.snapshots()}


def _is_loaded(program_id: int) -> bool:
    command = ["bpftool", "prog", "show", "id", str(program_id)]
    return subprocess.run(command, capture_output=True).returncode == 0


class SurvivalTest(DaemonTest):
    def assert_whole(self, daemon: Daemon, earlier: dict[Path, bytes]) -> None:
        self.assertLessEqual(earlier.items(), _contents(daemon).items())
        merging = forerun("merge", daemon.store, "--force", "-o", self.folder / "merged.frs")
        self.assertEqual(merging.returncode, 0, merging.stderr)
        for path in daemon.store.glob("*.json"):
            json.loads(path.read_text())
        for path in daemon.store.glob("profiles/*.prof"):
            run("llvm-profdata-22", "show", "--sample", path)

    def test_kill_9(self) -> None:
        self.start_sampled(spinner("first"), "100000")
        for kill in range(int(os.environ.get("FORERUN_KILLS", 4))):
            daemon = self.start(*FAST, "--interval", "100ms")
            programs = descriptor_facts(daemon.pid, "prog_id")
            self.assertTrue(_is_loaded(programs[0]))
            daemon.take_snapshot()
            earlier = _contents(daemon)
            # Requests without a pause keep it in the middle of writing.
            end = time.monotonic() + 0.02 + kill * 0.037 % 0.2
            while time.monotonic() < end:
                os.kill(daemon.pid, signal.SIGUSR1)
            os.kill(daemon.pid, signal.SIGKILL)

            wait_for(daemon.cgroup.is_empty, "its children to end")
            wait_for(lambda: not any(map(_is_loaded, programs)), "its BPF programs to go")
            self.assert_whole(daemon, earlier)
        self.assertEqual(self.start().stop(), 0)
        self.assertEqual(list(daemon.store.rglob(".*")), [])

    def test_a_second_daemon(self) -> None:
        daemon = self.start(*FAST)
        self.run_sampled(spinner("first"), "100")
        daemon.take_snapshot()
        earlier = _contents(daemon)
        with self.assertRaisesRegex(Failure, rf"another daemon \(process {daemon.pid}\)"):
            self.start("--keep-size", "1kB")
        self.assertEqual(forerun("status", "--store", daemon.store).returncode, 0)
        self.assertEqual(daemon.stop(), 0)
        self.assert_whole(daemon, earlier)

    def test_a_deleted_store_is_recreated_and_stays_locked(self) -> None:
        daemon = self.start(*FAST)
        os.kill(daemon.pid, signal.SIGSTOP)  # So that it cannot recreate the lock file yet.
        try:
            shutil.rmtree(daemon.store)
            with self.assertRaisesRegex(Failure, rf"another daemon \(process {daemon.pid}\)"):
                self.start()
        finally:
            os.kill(daemon.pid, signal.SIGCONT)
        daemon.wait_for((daemon.store / "status.json").exists, "a new status file")
        with (daemon.store / "lock").open("r+") as lock:
            self.assertRaises(OSError, fcntl.lockf, lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

        for subdirectory in ("profiles", "snapshots"):
            self.run_sampled(spinner("first"), "300")
            daemon.take_snapshot()
            daemon.wait_for(lambda: list(daemon.store.glob("profiles/*.prof")), "a profile")
            shutil.rmtree(daemon.store / subdirectory)
        self.assertEqual(daemon.stop(), 0)
        self.assertEqual(len(daemon.snapshots()), 1)

    def test_it_exits_for_a_restart_if_its_state_directory_is_deleted(self) -> None:
        """The mounts are those that StateDirectory= and ProtectSystem=strict create."""
        (store := self.folder / "store").mkdir()
        mounts = f"mount --bind {store} {store} && mount --rbind {self.folder} {self.folder}"
        mounts += f" && mount -o remount,bind,ro {self.folder}"
        script = f'{mounts} && STATE_DIRECTORY={store} exec "$@"'
        daemon = self.start(wrapper=("unshare", "--mount", "sh", "-c", script, "sh"))
        os.kill(daemon.pid, signal.SIGSTOP)
        try:
            shutil.rmtree(store)
        finally:
            os.kill(daemon.pid, signal.SIGCONT)
        self.assertEqual(daemon.process.wait(60), 1)
        self.assertIn("exiting so that systemd recreates it", daemon.log())

    def test_metrics_file_cannot_be_the_configuration_file(self) -> None:
        (config := self.folder / "forerun.conf").write_text("interval = 1h30m\n")
        self.assertRaisesRegex(Failure, "would overwrite", self.start, "--metrics-file", config)

    def test_an_empty_profile_is_a_failure_in_the_status(self) -> None:
        flags = "-std=gnu23 -O2 -g -gsplit-dwarf -c".split()
        run("clang-22", *flags, SOURCES / "spin.c", cwd=self.folder)
        run("clang-22", "spin.o", "-o", "app", cwd=self.folder)
        (self.folder / "spin.dwo").unlink()
        daemon = self.start(*FAST)
        self.run_sampled("./app", "1500")
        daemon.take_snapshot()
        daemon.wait_for(lambda: bool(daemon.status()["problems"]), "a problem")
        binary = daemon.status()["binaries"][0]
        self.assertRegex(binary["profile_problem"], "is empty.*spin.dwo")
        self.assertEqual((binary["has_enough_samples"], binary["profile"]), (False, ""))
        self.assertIn("profile failed", forerun("status", "--store", daemon.store).stdout)

    def test_a_full_disk(self) -> None:
        (store := self.folder / "store").mkdir()
        run("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", store)
        self.addCleanup(run, "umount", "--lazy", store)
        daemon = self.start(*FAST, "--profiles", "no")
        self.run_sampled(spinner("first"), "150")
        daemon.take_snapshot()
        daemon.reload()
        earlier = _contents(daemon)

        self.assertRaises(OSError, (store / "filler").write_bytes, bytes(2 << 20))
        self.run_sampled(spinner("second"), "150")
        os.kill(daemon.pid, signal.SIGUSR1)
        daemon.wait_for(lambda: ".frs: No space left" in daemon.log(), "a complaint")
        self.assert_whole(daemon, earlier)

        (store / "filler").unlink()
        self.assertEqual(daemon.stop(), 0)
        self.assertEqual(len(daemon.snapshots()), 3)
        self.assert_profiled(daemon, "second", 150)

        earlier = _contents(daemon)
        self.assertRaises(OSError, (store / "filler").write_bytes, bytes(2 << 20))
        self.assertEqual(self.start().stop(), 1, "it starts, and cannot save its last snapshot")
        self.assert_whole(daemon, earlier)
