"""The packaged unit profiles a whole Debian guest under systemd, and clang uses the result."""

import json
import os
import re
import tempfile
import unittest
from pathlib import Path

from ..bench.commands import FORERUN, REPOSITORY, run
from .debian_guest import run_in_debian

_PROBES = ["-O2", "-g", "-fpseudo-probe-for-profiling"]
_GUEST_CXX = ["clang++-22", "-static-libstdc++"]  # The guest has Debian's older library.
_EXAMPLE = REPOSITORY / "examples/fraud_rules.cpp"
_SPINNERS = ["deleted", "contained", "replugged", "at_shutdown"]
_CAP_SYS_ADMIN = 21


def _compile_with(profile: Path) -> str:
    flags = [*_PROBES, f"-fprofile-sample-use={profile}", "-Werror", "-S", "-emit-llvm"]
    return run("clang++-22", *flags, _EXAMPLE, "-o", "-")


class ServiceTest(unittest.TestCase):
    def setUp(self) -> None:
        if os.geteuid() != 0:
            self.assertNotIn("CI", set(os.environ), "CI must run as root")
            self.skipTest("installing Debian takes root")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_linux_6_1(self) -> None:
        self._check_service("6.1")

    def test_linux_6_12(self) -> None:
        self._check_service("6.12")

    def _check_service(self, kernel: str) -> None:
        results = self._run_scenario(kernel)
        notes, store = results / "test", results / "var/lib/forerun"
        self.assertTrue((notes / "release").read_text().startswith(f"{kernel}."))

        status = json.loads((notes / "status.json").read_text())
        self.assertTrue(status["whole_machine"])
        self.assertEqual(status["branch_source"], "runahead")
        self.assertEqual(status["problems"], [])
        self.assertIn("libc.so.6", [Path(binary["path"]).name for binary in status["binaries"]])

        warnings = re.findall(r"^(?!forerun\.service:).+", (notes / "warnings").read_text(), re.M)
        self.assertEqual(
            [each.partition(":")[0] for each in warnings], ["keeping the old settings"], warnings
        )

        process = dict(re.findall(r"(\w+):\t(\w+)", (notes / "process_status").read_text()))
        self.assertNotEqual(process["Uid"], "0")
        self.assertFalse(int(process["CapEff"], 16) >> _CAP_SYS_ADMIN & 1)

        for name in _SPINNERS:
            with self.subTest(name):
                self.assertGreater(self._export(store, name, "--format=counts").stat().st_size, 0)

        (rolling,) = store.glob("profiles/fraud_rules-*.prof")
        self.assertRegex(_compile_with(rolling), r'"function_entry_count", i64 \d')
        # Only traced branches can tell clang where a virtual call goes.
        code = _compile_with(self._export(store, "fraud_rules"))
        self.assertRegex(code, r"icmp eq ptr %\S+, @_ZNK5fraud\w+8evaluate")

    def _run_scenario(self, kernel: str) -> Path:
        run("cpack", "-B", self.folder, cwd=FORERUN.parent)
        (package,) = self.folder.glob("*.deb")
        # The guest has only these, so a dependency that the package fails to name shows.
        needs = re.sub(r"\(.*?\)|,", "", run("dpkg-deb", "--field", package, "Depends")).split()

        programs = [self.folder / name for name in ("fraud_rules", *_SPINNERS)]
        run(*_GUEST_CXX, *_PROBES, _EXAMPLE, "-o", programs[0])
        spinner = REPOSITORY / "tests/programs/targets/spin.c"
        for program in programs[1:]:
            build_id = f"-Wl,--build-id=0x{program.name.encode().hex():0<40}"
            run("clang-22", "-std=c23", "-D_GNU_SOURCE", *_PROBES, build_id, spinner, "-o", program)

        programs.append(self.folder / "contexts")
        allocator = REPOSITORY / "tests/programs/heap/contexts.cpp"
        run(*_GUEST_CXX, "-O2", "-g", allocator, "-o", programs[-1])

        script = Path(__file__).with_name("service_scenario.sh").read_text()
        return run_in_debian(kernel, ["systemd", *needs], script, [package, *programs], self.folder)

    def _export(self, store: Path, name: str, *options: str) -> Path:
        profile = self.folder / f"{name}.prof"
        run(FORERUN, "export", store, "--binary", self.folder / name, "-o", profile, *options)
        return profile
