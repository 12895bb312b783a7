"""Recording a workload's training run with forerun, and exporting from it."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .builds import Builder
from .cache import cached
from .commands import FORERUN, progress, run
from .options import Options
from .timing import rounds_lasting


@dataclass(frozen=True)
class Recording:
    binary: Path
    folder: Path

    def export(self, file_format: str, *flags: str) -> Path:
        file = self.folder / "".join([file_format, *flags])
        selection = ["--binary", str(self.binary), "--format", file_format, *flags]
        run(FORERUN, "export", self.folder / "out", *selection, "-o", file)
        return file

    def stats(self) -> dict[str, Any]:
        """Returns what `record --stats` wrote."""
        return dict(json.loads((self.folder / "stats.json").read_text()))

    def causes(self, tally: str) -> Counter[str]:
        """Returns one of the statistics that count by cause, such as "trace_ends"."""
        return Counter(self.stats()[tally])


def record(builder: Builder, binary: Path, options: Options, *flags: str) -> Recording:
    """Records a build on its training input. The result stays on disk for --reuse."""
    name, arguments = builder.workload.name, builder.workload.training
    all_flags = [*options.record_flags, *flags]
    settings = [binary, *arguments, str(float(options.seconds)), *all_flags]
    folder = cached(f"{name}-recording", settings, lambda _: None) / "last"
    if not (options.reuse and folder.exists()):
        progress(" ".join([f"recording {name} for {options.seconds:g} s", *all_flags]))
        rounds = rounds_lasting(options.seconds, binary, arguments, builder.tree)
        # Renamed at the end, so that an interrupted recording is never reused.
        draft = folder.with_name("draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        outputs = ["-o", str(draft / "out"), "--stats", str(draft / "stats.json")]
        command = [FORERUN, "record", *outputs, *all_flags, "--", binary, *arguments]
        run(*map(str, command), cwd=builder.tree, env={"ROUNDS": str(rounds)}, keep_output=False)
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    return Recording(binary, folder)
