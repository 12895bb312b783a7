"""How close forerun's counts are to exact ones, and how far its traces and stacks get."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from operator import itemgetter
from pathlib import Path

from .blocks import BlockCounts, Blocks
from .builds import Builder
from .callgrind import ExactCounts
from .commands import in_parallel
from .disassembly import Instruction, disassemble
from .estimates import read_bolt_profile, read_ranges_by_caller
from .options import Options
from .overlap import grouped_overlap, losses, overlap, whole_overlap
from .recording import Recording, record
from .table import print_table

_CAUSES_SHOWN = 5


def _by_context(by_caller: Mapping[str, BlockCounts]) -> dict[tuple[str, str], dict[int, float]]:
    return {
        (caller, function): counts
        for caller, functions in by_caller.items()
        for function, counts in functions.items()
    }


def _targets_by_site(
    calls: Counter[tuple[int, int]], sites: Collection[int], entries: Collection[int]
) -> dict[int, dict[int, float]]:
    targets: dict[int, dict[int, float]] = defaultdict(dict)
    for (site, target), count in calls.items():
        if site in sites and target in entries and count:
            targets[site][target] = count
    return targets


def _call_target_overlap(
    branches: Counter[tuple[int, int]], exact: ExactCounts, code: list[Instruction]
) -> str:
    sites = {i.address for i in code if i.is_indirect and (i.is_call or i.is_jump)}
    entries = set({i.function: i.address for i in reversed(code)}.values())
    # A site with a single target cannot be got wrong, and would only flatter the figure.
    true_targets = _targets_by_site(exact.calls, sites, entries)
    polymorphic = {site: targets for site, targets in true_targets.items() if len(targets) > 1}
    return f"{grouped_overlap(_targets_by_site(branches, sites, entries), polymorphic):.1%}"


def _print_worst(program: str, estimated: BlockCounts, exact: BlockCounts, limit: int) -> None:
    def share(counts: BlockCounts, function: str) -> float:
        total = sum(sum(blocks.values()) for blocks in counts.values())
        return sum(counts.get(function, {}).values()) / (total or 1)

    lost = losses(estimated, exact)
    rows = [
        [
            function.partition(".__uniq")[0][:60],
            f"{min(exact[function]):x}",
            f"{lost[function]:.2%}",
            f"{overlap(estimated.get(function, {}), exact[function]):.1%}",
            f"{share(exact, function):.2%}",
            f"{share(estimated, function):.2%}",
        ]
        for function in sorted(lost, key=lambda name: -lost[name])[:limit]
    ]
    header = ["function", "address", "loss", "overlap", "exact share", "estimated share"]
    print_table(f"Largest errors in {program}", header, rows)


def score(recording: Recording, exact: ExactCounts, worst: int) -> list[str]:
    code = disassemble(recording.binary)
    executed = exact.by_address()
    blocks = Blocks(code, executed)
    truth = blocks.from_instructions(executed)

    profile = read_bolt_profile(recording.export("bolt"))
    estimated = blocks.from_ranges(profile.ranges)
    raw = blocks.from_ranges(read_bolt_profile(recording.export("bolt", "--raw-counts")).ranges)
    if worst:
        _print_worst(str(recording.binary), estimated, truth, worst)

    ranges_by_caller = read_ranges_by_caller(recording.export("counts"), code)
    by_context = grouped_overlap(
        _by_context({name: blocks.from_ranges(r) for name, r in ranges_by_caller.items()}),
        _by_context({name: blocks.from_instructions(c) for name, c in exact.by_caller.items()}),
    )
    return [
        f"{grouped_overlap(estimated, truth):.1%} ({grouped_overlap(raw, truth):.1%})",
        f"{whole_overlap(estimated, truth):.1%} ({whole_overlap(raw, truth):.1%})",
        f"{by_context:.1%}",
        _call_target_overlap(profile.branches, exact, code),
    ]


def _reach(recording: Recording) -> list[str]:
    stats = recording.stats()
    traces, stacks = recording.causes("trace_ends"), recording.causes("stack_ends")
    return [
        str(stats["samples"]),
        str(recording.causes("lost").total()),
        f"{stats['branches'] / max(stats['traces'], 1):.1f}",
        f"{traces['complete'] / max(traces.total(), 1):.1%}",
        f"{stacks['complete'] / max(stacks.total(), 1):.2%}",
    ]


def _print_early_ends(program: str, recording: Recording) -> None:
    for kind in ("trace", "stack"):
        ends = recording.causes(f"{kind}_ends")
        causes = [
            f"{cause} {count / ends.total():.2%}"
            for cause, count in ends.most_common()
            if count and cause != "complete"
        ]
        print(f"  {program} {kind}s: {', '.join(causes[:_CAUSES_SHOWN]) or 'none'}")

    stats = recording.stats()
    counts: Counter[tuple[str, str]] = Counter()
    commonest_site: dict[tuple[str, str], str] = {}
    for site in sorted(stats["trace_end_sites"], key=itemgetter("count"), reverse=True):
        key = site["cause"], site["instruction"].partition(" ")[0]
        counts[key] += site["count"]
        place = f"{Path(site['binary']).name}+{site['address']:#x}"
        commonest_site.setdefault(key, f"{place} {site['instruction']}")
    for key, count in counts.most_common(_CAUSES_SHOWN):
        print(f"    {count / stats['traces']:6.2%} {': '.join(key)}, as at {commonest_site[key]}")


def main(options: Options) -> None:
    builders = in_parallel(Builder.of, options.programs)
    recordings = {}
    scores = []
    for builder, exact in zip(builders, in_parallel(Builder.exact_counts, builders)):
        name = builder.workload.name
        recordings[name] = record(builder, builder.with_probes(), options)
        if not options.prepare:
            scores.append([name, *score(recordings[name], exact, options.worst)])
    if options.prepare:
        return

    print_table(
        "Overlap with exact counts (in brackets, without the estimator)",
        ["program", "within functions", "whole program", "per caller", "indirect calls"],
        scores,
    )
    print_table(
        "Traces and stacks",
        ["program", "samples", "lost", "branches a trace", "reach the cap", "reach the entry"],
        [[name, *_reach(recording)] for name, recording in recordings.items()],
    )
    print("\nWhy they end early")
    for name, recording in recordings.items():
        _print_early_ends(name, recording)
