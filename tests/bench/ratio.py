"""Ratios of paired measurements, with 95% confidence intervals."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


def _student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t, by Fisher's series: within 1% from 3 degrees of freedom."""
    z = statistics.NormalDist().inv_cdf(0.975)
    terms = [
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    ]
    return sum(term * math.pow(freedom, -power) for power, term in enumerate(terms))


@dataclass(frozen=True)
class Ratio:
    """A geometric mean, kept as a logarithm so that its errors are symmetric and add up."""

    log: float
    log_margin: float

    MIN_PAIRS = 4

    @staticmethod
    def of_pairs(numerators: Sequence[float], denominators: Sequence[float]) -> "Ratio":
        logs = [math.log(n / d) for n, d in zip(numerators, denominators, strict=True)]
        error = statistics.stdev(logs) / math.sqrt(len(logs))
        return Ratio(statistics.fmean(logs), _student_quantile(len(logs) - 1) * error)

    @staticmethod
    def mean(independent: Iterable["Ratio"]) -> "Ratio":
        """The interval covers timing noise in these programs, not the choice of programs."""
        ratios = list(independent)
        margin = math.hypot(*(ratio.log_margin for ratio in ratios)) / len(ratios)
        return Ratio(statistics.fmean(ratio.log for ratio in ratios), margin)

    def __str__(self) -> str:
        return f"{math.exp(self.log):.3f} ±{math.expm1(self.log_margin):.1%}"


def rows_with_mean(ratios: dict[str, list[Ratio]]) -> list[list[str]]:
    """Turns each program's ratios into a table row, and adds a row of the columns' means."""
    means = {"geometric mean": [Ratio.mean(column) for column in zip(*ratios.values())]}
    return [[name, *map(str, row)] for name, row in (ratios | means).items()]
