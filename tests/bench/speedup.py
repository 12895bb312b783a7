"""How fast a program rebuilt with forerun's profile is, beside instrumented PGO and BOLT."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from .builds import Builder
from .cache import cached
from .commands import Word, in_parallel, progress, run
from .options import Options
from .ratio import Ratio, rows_with_mean
from .recording import Recording, record
from .table import print_table
from .timing import cpu_times, rounds_lasting

_RACE_SECONDS = 0.25
_TITLE = "Speed relative to -O2 on the {} input, with 95% intervals"
_BOLT_FLAGS = ["--reorder-blocks=ext-tsp", "--reorder-functions=cdsort", "--split-functions"]


def time_builds(
    builder: Builder, binaries: Mapping[str, Path], arguments: Sequence[Word], races: int
) -> dict[str, list[float]]:
    progress(f"timing {builder.workload.name}")
    first = next(iter(binaries.values()))
    rounds = rounds_lasting(_RACE_SECONDS, first, arguments, builder.tree)
    return cpu_times(binaries, arguments, builder.tree, races, rounds)


def _optimise_with_bolt(recording: Recording) -> Path:
    binary, profile = recording.binary, recording.export("bolt")

    def fill(folder: Path) -> None:
        output = folder / binary.name
        run("llvm-bolt-22", binary, "--pa", "-p", profile, *_BOLT_FLAGS, "-o", output)

    return cached(f"{binary.name}-bolt", [binary, profile, *_BOLT_FLAGS], fill) / binary.name


def _build_with_line_profile(builder: Builder, options: Options) -> Path:
    recording = record(builder, builder.build_with_lines(), options)
    return builder.rebuild_with_line_profile(recording.export("extbinary"))


def _build_rivals(builder: Builder, options: Options) -> dict[str, Path]:
    steps = [builder.with_probes, builder.plain, builder.with_instrumented_profile]
    profiled, plain, instrumented = in_parallel(lambda step: step(), steps)
    traces = record(builder, profiled, options)
    stacks = record(builder, profiled, options, "--branches", "none")
    profiles = [traces.export("extbinary"), stacks.export("extbinary")]
    from_traces, from_stacks = in_parallel(builder.with_samples, profiles)
    return {
        "-O2": plain,
        "instrumented": instrumented,
        "forerun": from_traces,
        "lines": _build_with_line_profile(builder, options),
        "branches none": from_stacks,
        "BOLT": _optimise_with_bolt(traces),
    }


def measure_line_speedup(options: Options) -> None:
    """Measures only the column "lines" of the table for the evaluation input."""
    ratios: dict[str, list[Ratio]] = {}
    for workload in options.programs:
        builder = Builder.of(workload)
        binaries = {"-O2": builder.plain(), "lines": _build_with_line_profile(builder, options)}
        if not options.prepare:
            times = time_builds(builder, binaries, workload.evaluation, options.races)
            ratios[workload.name] = [Ratio.of_pairs(times["-O2"], times["lines"])]
    if ratios:
        print_table(_TITLE.format("evaluation"), ["program", "lines"], rows_with_mean(ratios))


def main(options: Options) -> None:
    rivals = ["instrumented", "forerun", "lines", "branches none", "BOLT"]
    tables: dict[str, dict[str, list[Ratio]]] = {"evaluation": {}, "training": {}}
    for workload in options.programs:
        builder = Builder.of(workload)
        binaries = _build_rivals(builder, options)
        inputs = {"evaluation": workload.evaluation, "training": workload.training}
        if not workload.builds_agree_on_training:
            del inputs["training"]
        for name, arguments in () if options.prepare else inputs.items():
            times = time_builds(builder, binaries, arguments, options.races)
            tables[name][workload.name] = [
                *(Ratio.of_pairs(times["-O2"], times[rival]) for rival in rivals),
                Ratio.of_pairs(times["instrumented"], times["forerun"]),
            ]
    header = ["program", *rivals, "forerun/instrumented"]
    for name, ratios in tables.items():
        if ratios:
            print_table(_TITLE.format(name), header, rows_with_mean(ratios))
