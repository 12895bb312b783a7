"""How alike two sets of counts are, from 0 for nothing in common to 1 for the same shares."""

from collections.abc import Mapping
from typing import TypeVar

Group = TypeVar("Group")
Key = TypeVar("Key")


def overlap(estimated: Mapping[Key, float], exact: Mapping[Key, float]) -> float:
    """Sums the lesser of each key's estimated and exact share."""
    estimated_sum, exact_sum = sum(estimated.values()), sum(exact.values())
    if not estimated_sum or not exact_sum:
        return 0
    return sum(min(estimated.get(key, 0) / estimated_sum, exact[key] / exact_sum) for key in exact)


def losses(
    estimated: Mapping[Group, Mapping[Key, float]], exact: Mapping[Group, Mapping[Key, float]]
) -> dict[Group, float]:
    """Returns how much each group takes away from `grouped_overlap`."""
    total = sum(sum(counts.values()) for counts in exact.values())
    return {
        group: (1 - overlap(estimated.get(group, {}), counts)) * sum(counts.values()) / total
        for group, counts in exact.items()
    }


def grouped_overlap(
    estimated: Mapping[Group, Mapping[Key, float]], exact: Mapping[Group, Mapping[Key, float]]
) -> float:
    """Averages the overlap within each group, weighted by the groups' exact counts."""
    return 1 - sum(losses(estimated, exact).values())


def whole_overlap(
    estimated: Mapping[Group, Mapping[Key, float]], exact: Mapping[Group, Mapping[Key, float]]
) -> float:
    """Takes shares of the whole, so that the groups' proportions count too."""

    def ungrouped(groups: Mapping[Group, Mapping[Key, float]]) -> dict[tuple[Group, Key], float]:
        return {(group, key): groups[group][key] for group in groups for key in groups[group]}

    return overlap(ungrouped(estimated), ungrouped(exact))
