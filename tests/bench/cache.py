"""Folders of slow results, named by a hash of their inputs and shared between checkouts."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from .commands import progress

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = Path(os.environ.get("FORERUN_BENCH_CACHE", _USER_CACHE / "forerun-bench")).resolve()


def _digest(inputs: Iterable[str | Path]) -> str:
    digest = hashlib.sha256()
    for item in inputs:
        content = item.read_bytes() if isinstance(item, Path) else item.encode()
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:16]


def cached(name: str, inputs: Iterable[str | Path], fill: Callable[[Path], object]) -> Path:
    """Returns the folder that `fill` made for these inputs, calling it only the first time.

    A Path among the inputs stands for that file's content. To depend on another cached folder,
    pass it as a string.
    """
    folder = CACHE / f"{name}-{_digest(inputs)}"
    complete = folder / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            progress(f"preparing {name}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder
