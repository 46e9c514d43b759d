"""The settings of a grid that differ only in their training seeds and sampling seeds."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jaxgen.ablation.grid import Setting
from jaxgen.ablation.runs import Candidate
from jaxgen.reports.table import Row


@dataclass(frozen=True, kw_only=True)
class Group(Setting):
    """One row of the summary. It holds its settings by their places in the grid."""

    by_run: Mapping[Any, Sequence[int]]
    """Those of each trained model. Its checkpoints have one key, and so pair up in tests."""

    @property
    def members(self) -> list[int]:
        return [index for indices in self.by_run.values() for index in indices]


def group_seeds(settings: Sequence[Setting], candidates: Sequence[Candidate]) -> list[Group]:
    """`settings` has the same decoders for each candidate in turn."""
    has_several = len({each.given.get("seed") for each in settings} - {None}) > 1
    groups: dict[frozenset, Group] = {}
    for index, each in enumerate(settings):
        candidate = candidates[index * len(candidates) // len(settings)]
        given = {k: v for k, v in each.given.items() if k != "seed" or not has_several}
        new = Group(each.part, given, each.alias, candidate.shared, by_run=defaultdict(list))
        by_run: Any = groups.setdefault(frozenset(new.values.items()), new).by_run
        by_run[candidate.path or tuple(map(id, candidate.parts))].append(index)
    return list(groups.values())


def partners(groups: Sequence[Group], baseline: Group) -> list[int]:
    """For each setting, the seed of the baseline to set beside it: its own, where there is one."""
    found: dict[int, int] = {}
    for group in groups:
        for run, indices in group.by_run.items():
            others = baseline.by_run.get(run, baseline.members)
            found |= {index: others[place % len(others)] for place, index in enumerate(indices)}
    return [found[index] for index in sorted(found)]


def mean_rows(groups: Sequence[Group], rows: Sequence[Row]) -> list[Row]:
    def mean(group: Group, key: str) -> float | None:
        values = [rows[index][key] for index in group.members if rows[index].get(key) is not None]
        return statistics.mean(values) if values else None

    return [{key: mean(group, key) for key in rows[0]} for group in groups]
