"""The processes and files that the daemon must follow, and its rolling profiles."""

import os
import signal
from pathlib import Path

from ..bench.commands import FORERUN, Failure, Word, run
from ..bench.service import Daemon
from .fixture import FAST, SOURCES, DaemonTest, spinner

_NAMESPACES = ("unshare", "--mount", "--pid", "--fork", "--kill-child")
_WITHOUT_MAP_FILES = ("setpriv", "--bounding-set=-sys_admin,-checkpoint_restore")


def _rolling_profile(daemon: Daemon, name: str) -> Path:
    daemon.take_snapshot()
    return daemon.wait_for(lambda: list(daemon.store.glob(f"profiles/{name}-*")), "a profile")[0]


class TargetsTest(DaemonTest):
    def contained(self, *command: Word) -> list[Word]:
        """In a container whose root is an overlay of the folders `upper` and `lower`."""
        for name in ("upper", "lower", "root"):
            (self.folder / name).mkdir(exist_ok=True)
        script = 'mount -t overlay -o ro,lowerdir=upper:lower overlay root && exec chroot root "$@"'
        return [*_NAMESPACES, "sh", "-c", script, "sh", *command]

    def test_containers_with_the_path_of_a_host_program(self) -> None:
        decoy = self.install("third", "app")
        daemon = self.start(*FAST)
        for function, layer in [("first", "lower"), ("second", "upper")]:
            self.install(function, f"{layer}{decoy}")
            self.run_sampled(*self.contained(decoy, "300"))
        _rolling_profile(daemon, "app")
        daemon.stop()
        self.assert_profiled(daemon, "first", 300)
        self.assert_profiled(daemon, "second", 300)
        self.assertEqual(self.samples(daemon, "third"), 0)

    def test_a_daemon_in_a_container_counts_what_it_cannot_see(self) -> None:
        daemon = self.start(*FAST, wrapper=(*_NAMESPACES, "--mount-proc"))
        self.run_sampled("nsenter", "--pid", "--target", str(daemon.pid), spinner("first"), "200")
        self.run_sampled(spinner("second"), "200")
        self.assertEqual(daemon.stop(), 0)
        self.assert_profiled(daemon, "first", 200)
        self.assertEqual(self.samples(daemon, "second"), 0)
        self.assertGreater(daemon.status()["lost"]["other_pid_namespace"], 50)

    def test_a_daemon_in_a_container_with_the_hosts_pids(self) -> None:
        (hidden := self.folder / "host").mkdir()
        hide = ("unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {hidden} && exec "$@"', "-")
        daemon = self.start(*FAST, wrapper=hide)
        self.run_sampled(self.install("first", "host/app"), "300")
        _rolling_profile(daemon, "app")
        self.assert_profiled(daemon, "first", 300)

    def test_a_daemon_refuses_the_proc_of_another_namespace(self) -> None:
        self.assertRaisesRegex(Failure, "/proc .* PID namespace", self.start, wrapper=_NAMESPACES)

    def test_binaries_deleted_or_replaced_before_the_daemon_starts(self) -> None:
        running = []
        for function in ("first", "second"):
            running.append(self.start_sampled(self.install(function, "app"), "400"))
            running[-1].send_signal(signal.SIGSTOP)
            (self.folder / "app").unlink()
        self.install("third", "app")
        daemon = self.start(*FAST)
        for process in running:
            process.send_signal(signal.SIGCONT)
            process.wait()
        _rolling_profile(daemon, "app")
        self.assert_profiled(daemon, "first", 400)
        self.assert_profiled(daemon, "second", 400)
        self.assertEqual(self.samples(daemon, "third"), 0)

    def test_a_binary_overwritten_in_place_under_a_reused_pid(self) -> None:
        daemon = self.start(*FAST)
        script = 'for build; do cat "$build" >app; chmod +x app; echo 99 >$LAST; ./app 200; done'
        last = "LAST=/proc/sys/kernel/ns_last_pid"
        builds = map(spinner, ("first", "second"))
        self.run_sampled(*_NAMESPACES, "env", last, "sh", "-ec", script, "-", *builds)
        daemon.stop()
        self.assert_profiled(daemon, "first", 200)
        self.assert_profiled(daemon, "second", 200)

    def test_processes_shorter_than_the_sampling_period(self) -> None:
        daemon = self.start("--frequency", "100", "--cpu-budget", "100%")
        loop = 'for run in $(seq 200); do "$0" 6; done'
        self.run_sampled("sh", "-c", loop, spinner("first"))
        daemon.stop()
        self.assert_profiled(daemon, "first", 120)

    def test_a_binary_with_a_million_functions(self) -> None:
        functions = ".rept 1000000\n.cfi_startproc\nret\n.cfi_endproc\n.endr\n"
        (self.folder / "many.s").write_text(functions)
        sources = ["-std=gnu23", str(SOURCES / "spin.c"), "many.s"]
        run("clang-22", "-O2", "-fuse-ld=lld", *sources, "-o", "app", cwd=self.folder)
        daemon = self.start(*FAST)
        self.run_sampled("./app", "200")
        status = daemon.reload()
        self.assertEqual(status["problems"], [])
        self.assertGreater(status["stack_ends"]["complete"], 50)
        self.assertLess(daemon.memory_bytes(), status["memory_budget_bytes"])

    def test_a_bad_file_costs_only_its_own_profile(self) -> None:
        # The kernel ignores the section headers, which here lie beyond the file's end.
        bad = self.install("second", "bad")
        with bad.open("r+b") as file:
            file.seek(0x28)
            file.write(b"\xff" * 7)
        daemon = self.start(*FAST)
        self.run_sampled("setpriv", "--reuid=65533", bad, "200")
        self.run_sampled(spinner("first"), "200")
        daemon.reload()

        (reader,) = set(daemon.cgroup.pids()) - {daemon.pid}
        confinement = Path(f"/proc/{reader}/status").read_text()
        self.assertRegex(confinement, r"(?s)Uid:\s65534.*CapPrm:\s0+\n.*Seccomp:\s2")
        self.assertNotIn("bpf-map", Path(f"/proc/{reader}/maps").read_text())
        os.kill(reader, signal.SIGKILL)
        self.run_sampled(spinner("third"), "200")
        self.assertEqual(daemon.stop(), 0)
        self.assertIn(f"cannot read {bad}: it is cut short", daemon.log())
        self.assertGreater(daemon.status()["lost"]["unreadable_file"], 50)
        self.assert_profiled(daemon, "first", 200)
        self.assert_profiled(daemon, "third", 200)

    def test_paths_resolve_in_the_targets_root_without_checkpoint_restore(self) -> None:
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            self.skipTest("this kernel samples only with CAP_SYS_ADMIN, which implies the other")
        decoy = self.install("third", "app")
        self.install("first", f"lower{decoy}")
        daemon = self.start(*FAST, wrapper=_WITHOUT_MAP_FILES)
        self.run_sampled(*self.contained(decoy, "200"))
        daemon.stop()
        self.assert_profiled(daemon, "first", 200)


class RollingProfileTest(DaemonTest):
    def test_clang_uses_it_and_it_follows_the_samples(self) -> None:
        daemon = self.start(*FAST)
        self.run_sampled(spinner("first"), "300")
        profile = _rolling_profile(daemon, "first")
        flags = "-std=gnu23 -O2 -g -fpseudo-probe-for-profiling -Werror -Dspin=first -S -emit-llvm"
        source = SOURCES / "spin.c"
        code = run("clang-22", *flags.split(), f"-fprofile-sample-use={profile}", source, "-o-")
        self.assertIn("branch_weights", code)

        earlier = profile.read_bytes()
        self.run_sampled(spinner("first"), "200")
        daemon.take_snapshot()
        daemon.wait_for(lambda: profile.read_bytes() != earlier, "a newer profile")
        daemon.stop()
        run(FORERUN, "export", daemon.store, "--binary", spinner("first"), "-o", self.folder / "p")
        self.assertEqual(profile.read_bytes(), (self.folder / "p").read_bytes())
        self.assertEqual(daemon.status()["binaries"][0]["profile"], str(profile))

    def test_a_stripped_binary_gets_one_only_with_a_debug_file(self) -> None:
        for function in ("first", "second"):
            strip = f"--strip-all -R .pseudo_probe* --wildcard --add-gnu-debuglink={function}.debug"
            self.install(function, f"{function}.debug")
            run("llvm-objcopy-22", *strip.split(), spinner(function), function, cwd=self.folder)
        (self.folder / "second.debug").unlink()
        daemon = self.start(*FAST)
        self.run_sampled("./second", "400")
        self.run_sampled("./first", "300")
        profile = _rolling_profile(daemon, "first")
        daemon.stop()
        self.assertEqual(list(daemon.store.glob("profiles/*")), [profile])
        self.assertEqual(daemon.status()["problems"], [])
