"""`./dev demo`: records the example program, rebuilds it with the profile and times both."""

import shutil
import statistics
import subprocess
import sys

from .commands import REPOSITORY
from .ratio import Ratio
from .timing import cpu_times

_FOLDER = REPOSITORY / "build/demo"
_COMPILE = "clang++-22 -O2 examples/fraud_rules.cpp"
_PROBES = "-g -fpseudo-probe-for-profiling"
_PROFILE = "-fprofile-sample-use=build/demo/out/fraud_rules.prof"


def _step(title: str, *commands: str) -> None:
    print(f"\n{title}")
    for command in commands:
        print(f"$ {command}", flush=True)
        if status := subprocess.run(command.split(), cwd=REPOSITORY).returncode:
            sys.exit(status)


def main() -> None:
    shutil.rmtree(_FOLDER, ignore_errors=True)
    _FOLDER.mkdir(parents=True)
    _step("1. Build the example with probes.", f"{_COMPILE} {_PROBES} -o build/demo/fraud_rules")
    _step(
        "2. Record it at work.",
        "build/forerun record -o build/demo/out -- build/demo/fraud_rules 1 60000000",
    )
    _step(
        "3. Rebuild it with the profile, and without one to compare.",
        f"{_COMPILE} {_PROBES} {_PROFILE} -o build/demo/optimised",
        f"{_COMPILE} -o build/demo/plain",
    )

    _step("4. Time both, taking turns on one CPU, on payments that the profile has not seen.")
    binaries = {name: _FOLDER / name for name in ("plain", "optimised")}
    times = cpu_times(binaries, ["2", "2000000"], _FOLDER, races=10)
    for name, seconds in times.items():
        print(f"{name:>9}: {statistics.median(seconds) * 1000:.0f} ms")
    print(f" speed-up: {Ratio.of_pairs(times['plain'], times['optimised'])}, with the same output")


main()
