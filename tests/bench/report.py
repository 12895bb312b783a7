"""Whether reports agree with perf's, and how they cope with 100,000 contexts."""

import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from .builds import Builder
from .commands import FORERUN, REPOSITORY, Word, progress, run
from .options import Options
from .recording import record
from .table import print_table
from .timing import rounds_lasting

_PERF_RECORD = "perf record -q -N --no-bpf-event -e cpu-clock".split()
_PERF_REPORT = "perf report -q --stdio --no-children".split()
# The time from the start of navigation until the frame after `action` has been drawn.
_DRAWN = "{action}; requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"


def _plain(name: str) -> str:
    """A name as both tools spell it: perf goes by symbols, and forerun by debug info."""
    name = re.sub(r"^(__GI_)?(__libc_|_+)|\.__uniq\..*|\.llvm\..*|@.*|_\[k]", "", name)
    return {"cfree": "free"}.get(name, name.replace("memmove_", "memcpy_"))  # Aliases in libc.


def _perf_shares(data: Path) -> Counter[str]:
    lines = run(*_PERF_REPORT, "-i", data, "-F", "sample,sym")
    counts: Counter[str] = Counter()
    for count, name in re.findall(r"^ *(\d+) +\[.] (.*?) *$", lines, re.MULTILINE):
        counts[_plain(name)] += int(count)
    return counts


def _own_shares(folded: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in folded.read_text().splitlines():
        stack, _, amount = line.rpartition(" ")
        compiled = [name for name in stack.split(";") if not name.endswith("_[i]")]
        counts[_plain(compiled[-1])] += int(amount)
    return counts


def _compare(builder: Builder, options: Options, scratch: Path) -> None:
    binary, arguments = builder.with_probes(), builder.workload.training
    own = _own_shares(record(builder, binary, options).export("folded"))
    rounds = {"ROUNDS": str(rounds_lasting(options.seconds, binary, arguments, builder.tree))}
    command: list[Word] = [*_PERF_RECORD, "-F", "997", "-o", scratch / "perf.data", binary]
    run(*command, *arguments, cwd=builder.tree, env=rounds, keep_output=False)
    perf = _perf_shares(scratch / "perf.data")
    rows = []
    for name in dict(perf.most_common(10) + own.most_common(10)):
        theirs, ours = (100 * counts[name] / counts.total() for counts in (perf, own))
        rows.append([name[:60], f"{theirs:.1f}", f"{ours:.1f}", f"{ours - theirs:+.1f}"])
    title = f"{builder.workload.name}: % of CPU time in either tool's top ten functions"
    print_table(title, ["", "perf", "forerun", "difference"], rows)


def _seconds(*command: Word) -> str:
    start = time.monotonic()
    run(*command, keep_output=False)
    return f"{time.monotonic() - start:.2f}"


def _page_seconds(page: Path) -> list[list[str]]:
    from .browser import start_browser  # Only Debian's own Python sees its Selenium.

    actions = {
        "zoom": "document.querySelectorAll('.frame')[12].click()",
        "search": "byId('search').value = 'room<1'; search()",
    }
    times: dict[str, list[float]] = {name: [] for name in ("open", *actions)}
    for _ in range(3):
        with start_browser() as browser:
            browser.get(page.as_uri())
            times["open"].append(browser.execute_async_script(_DRAWN.format(action="")))
            for name, action in actions.items():
                start = browser.execute_script("return performance.now()")
                end = browser.execute_async_script(_DRAWN.format(action=action))
                times[name].append(end - start)
    return [[f"page: {name}", f"{statistics.median(ms) / 1000:.2f}"] for name, ms in times.items()]


def _scale(scratch: Path) -> None:
    progress("recording 100,000 contexts")
    maze, out, page, folded = (scratch / name for name in ("maze", "out", "page.html", "folded"))
    flags = "-std=c++20 -O2 -g -fpseudo-probe-for-profiling -fno-omit-frame-pointer".split()
    run("clang++-22", *flags, REPOSITORY / "tests/programs/report/maze.cpp", "-o", maze)
    run(FORERUN, "record", "-F", "10000", "--trace-length", "8", "-o", out, "--", maze, "12000")
    run(*_PERF_RECORD, "-F", "10000", "-g", "-o", scratch / "perf.data", maze, "12000")
    commands: dict[str, list[Word]] = {
        "perf report": [*_PERF_REPORT, "--no-inline", "-i", scratch / "perf.data"],
        "report": [FORERUN, "report", out],
        "report --html": [FORERUN, "report", out, "--html", page],
        "export pprof": [FORERUN, "export", out, "--format", "pprof", "-o", scratch / "pprof"],
        "export folded": [FORERUN, "export", out, "--format", "folded", "-o", folded],
    }
    rows = [[name, _seconds(*command)] for name, command in commands.items()]
    contexts, megabytes = folded.read_text().count("\n"), page.stat().st_size / 1e6
    title = f"{contexts:,} contexts, in a page of {megabytes:.1f} MB"
    print_table(title, ["", "seconds"], rows + _page_seconds(page))


def main(options: Options) -> None:
    builders = [Builder.of(workload) for workload in options.programs]
    for builder in builders:
        builder.with_probes()
    if options.prepare:
        return
    with tempfile.TemporaryDirectory() as scratch:
        for builder in builders:
            _compare(builder, options, Path(scratch))
        _scale(Path(scratch))
