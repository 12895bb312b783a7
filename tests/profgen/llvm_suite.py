"""Runs the command lines of LLVM's own llvm-profgen tests with both tools, and compares outputs.

The tests come from Debian's source package, which is downloaded once. `./dev llvm-suite` runs it.
"""

import argparse
import difflib
import os
import re
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..bench.commands import FORERUN, Failure, in_parallel, run
from ..bench.debian import debian_source

TESTS = "llvm/test/tools/llvm-profgen"
TOOLS = {"PATH": f"/usr/lib/llvm-22/bin:{os.environ['PATH']}"}

# A command line is left out if it matches one of these.
EXCLUSIONS = {
    r"coff-profile\.exe": "a COFF binary",
    r"--data-access-perftrace": "a vtable profile, which clang does not read",
    r"--show-disassembly-only|--show-mmap-events|--help": "a debug dump, not a profile",
}
# An input and the exact lines in which the outputs differ.
KNOWN_DIFFERENCES: dict[tuple[str, ...], str] = {
    (
        "profile-density-cs",
        "- quick_sort:124586:2243",
        "+ quick_sort:124586:2904",
    ): "llvm-profgen loses 661 of the 2904 calls of a recursive function",
    (
        "recursion-compression-noprobe",
        "+  !Attributes: 1",
    ): "same counts; llvm-profgen's was-inlined mark depends on hash order",
}
REFUSAL = "the tool refuses the input"
# These check llvm-profgen's output; here the other tool's output does that.
CHECKERS = re.compile(r"(not )?(FileCheck|llvm-profdata|diff|llvm-objdump)\b")


def commands_of(test: Path, scratch: Path) -> Iterator[str]:
    """Yields the test's RUN lines, with lit's substitutions."""
    lines = re.findall(r"RUN: *(.*)", test.read_text(errors="replace"))
    for command in "\n".join(lines).replace("\\\n", " ").splitlines():
        for key, path in {"%S": test.parent, "%p": test.parent, "%s": test}.items():
            command = command.replace(key, str(path))
        # Only builds with assertions have this option, which changes no output.
        command = re.sub(r"--debug-only=\S+", "", command)
        yield command.replace("=/dev/null", "=%t").replace("%t", str(scratch / "t"))


def contents(profile: Path) -> list[str]:
    """Returns all that a profile says. Text must match line for line."""
    if b"\0" not in profile.read_bytes():
        return profile.read_text().splitlines()
    show = ["llvm-profdata", "show", "--sample", str(profile)]
    sections = run(*show, "--show-sec-info-only", env=TOOLS)
    symbols = [] if re.search(r"SymbolList.*Size: 0,", sections) else ["--show-prof-sym-list"]
    summary = run(*show, "--detailed-summary", "--function=-", *symbols, env=TOOLS)
    counts = run("llvm-profdata", "merge", "--sample", "--text", profile, env=TOOLS)
    return [*re.findall(r"Flags: .*", sections), *summary.splitlines(), *counts.splitlines()]


def output_of(tool: list[str], command: str, folder: Path) -> list[str]:
    """Runs the command with `tool` in place of its first word."""
    arguments = shlex.split(re.split(r" (?:\||2>|&>)", command)[0])[1:]
    output = Path(re.findall(r"--output[= ](\S+)", command)[0])
    output.unlink(missing_ok=True)
    try:
        run(*tool, *arguments, cwd=folder, env=TOOLS)
    except Failure as failure:
        # forerun writes a profile that lost most of its counts, but exits with 1.
        if "holds only the remaining counts" not in str(failure):
            return [REFUSAL]
    return contents(output)


def compare(command: str, folder: Path) -> str:
    """Returns "same", or how the tools differ."""
    ours = output_of([str(FORERUN), "convert"], command, folder)
    # This one goes last, so that later commands read its output.
    theirs = output_of(["llvm-profgen"], command, folder)
    if ours == theirs:
        return "both refuse the input" if ours == [REFUSAL] else "same"
    if ours == [REFUSAL] and all(re.fullmatch(r".*: ?0", line) for line in theirs):
        return "differ as expected: forerun reports an empty profile as a failure"
    changes = [line for line in difflib.ndiff(theirs, ours) if line[0] in "+-"]
    for (input_name, *expected), reason in KNOWN_DIFFERENCES.items():
        if input_name in command and changes == expected:
            return f"differ as expected: {reason}"
    return "\n".join([f"DIFFERENT: {command}", *changes[:40]])


def run_test(test: Path) -> list[str]:
    """Returns an outcome for each of the test's llvm-profgen commands."""
    outcomes = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for command in commands_of(test, folder):
            reasons = [why for pattern, why in EXCLUSIONS.items() if re.search(pattern, command)]
            if reasons:
                outcomes.append(f"left out: {reasons[0]}")
            elif command.startswith("llvm-profgen "):
                outcomes.append(compare(command, folder))
            elif command.startswith("cd "):
                folder = Path(command.removeprefix("cd "))
            elif not CHECKERS.match(command):
                run("bash", "-c", command, cwd=folder, env=TOOLS)
    return outcomes


def replay(script: Path) -> str:
    """Passes records from real hardware through the decoder of `record --branches lbr`."""
    binary = script.with_suffix(".perfbin")
    # Only the recorder corrects a repeated newest entry, so neither tool gets one.
    text = re.sub(r"(?m)^([ \t]*(?:\w+ +)?)(0x\w+/0x\w+)/\S* +(?=\2/)", r"\1", script.read_text())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_text(text)
        ours = run(FORERUN.with_name("replay_branch_records"), binary, Path(folder, "in"))
        # Even when it ignores stacks, llvm-profgen drops samples whose stack it distrusts.
        Path(folder, "in").write_text(re.sub(r"(?m)^[ \t]+\w+ *\n", "", text))
        files = [f"--binary={binary}", "--perfscript=in", "--output=out"]
        run("llvm-profgen", *files, "--format=text", cwd=Path(folder), env=TOOLS)
        return "same" if ours and ours == Path(folder, "out").read_text() else "DIFFERENT"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev llvm-suite", description=__doc__)
    parser.add_argument("--source", type=Path, help="an LLVM 22 source tree, to save the download")
    source = parser.parse_args().source or debian_source("llvm-toolchain-22", only=[TESTS])
    tests = sorted((source / TESTS).glob("*.test"))
    totals: Counter[str] = Counter()
    for test, outcomes in zip(tests, in_parallel(run_test, tests)):
        for outcome, count in Counter(outcomes).items():
            print(f"{test.stem:40} {count:2} {outcome}")
            totals[outcome.split(":")[0]] += count
    for script in sorted((source / TESTS).glob("Inputs/*.perfscript")):
        if script.with_suffix(".perfbin").exists():
            outcome = f"{replay(script)}: replayed through the recorder"
            print(f"{script.stem:40}  1 {outcome}")
            totals["DIFFERENT" if outcome.startswith("DIFFERENT") else "replayed"] += 1
    print(f"\n{len(tests)} files:", ", ".join(f"{n} {what}" for what, n in totals.most_common()))
    if totals["DIFFERENT"] or not totals["same"]:
        sys.exit(1)


if __name__ == "__main__":
    main()
