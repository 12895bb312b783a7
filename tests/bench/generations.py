"""Whether the gain holds when each build is profiled to optimise the next, edited, source."""

from dataclasses import replace

from .builds import Builder
from .drift import edited_tree, hottest_functions
from .options import Options
from .ratio import Ratio, rows_with_mean
from .recording import record
from .speedup import time_builds
from .table import print_table

_GENERATIONS = 3
_EDITS_PER_GENERATION = 3


def _sources(original: Builder) -> list[Builder]:
    """Returns a ThinLTO builder for the original source and for each later generation."""
    hottest = hottest_functions(original, _GENERATIONS * _EDITS_PER_GENERATION)
    builders = [replace(original, flags=["-flto=thin"])]
    edited = []
    for index in range(_GENERATIONS):
        # Dealt out in turn, so that every generation changes one of the very hottest.
        edited += hottest[index::_GENERATIONS]
        tree = edited_tree(original.tree, edited, shift=index + 1)
        builders.append(replace(builders[0], tree=tree))
    return builders


def main(options: Options) -> None:
    ratios = {}
    for workload in options.programs:
        builders = _sources(Builder.of(workload))
        first = builders[0]
        pairs = {"instrumented": (first.plain(), first.with_instrumented_profile())}
        deployed = first.with_probes()
        for generation, builder in enumerate(builders):
            deployed = builder.with_samples(record(first, deployed, options).export("extbinary"))
            pairs[f"generation {generation}"] = (builder.plain(), deployed)
        if not options.prepare:
            binaries = {str(binary): binary for pair in pairs.values() for binary in pair}
            times = time_builds(first, binaries, workload.evaluation, options.races)
            ratios[workload.name] = [
                Ratio.of_pairs(times[str(plain)], times[str(optimised)])
                for plain, optimised in pairs.values()
            ]
    if ratios:
        print_table(
            "Speed relative to -O2 with ThinLTO on the same source, with 95% intervals",
            ["program", *pairs],
            rows_with_mean(ratios),
        )
