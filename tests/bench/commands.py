"""Running other programs."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

REPOSITORY = Path(__file__).resolve().parents[2]
FORERUN = Path(os.environ.get("FORERUN", REPOSITORY / "build/forerun")).resolve()

Word = str | Path
Item = TypeVar("Item")
Result = TypeVar("Result")


class Failure(Exception):
    """Something went wrong that its message explains without a traceback."""


def run(
    *command: Word,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    keep_output: bool = True,
) -> str:
    """Returns a command's standard output, or raises Failure. `env` adds to the environment."""
    result = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    if result.returncode != 0:
        words = shlex.join(map(str, command))
        raise Failure(f"status {result.returncode} from {words}\n{result.stderr[-4000:]}")
    return result.stdout or ""


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Maps a function that mostly waits for commands, with one thread per usable CPU."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(function, items))


def progress(message: str) -> None:
    """Says what takes time, apart from the results on standard output."""
    sys.stderr.write(f"... {message}\n")
