"""An ablation's rows, summarised over training seeds and sampling seeds."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jaxgen.ablation.grid import Setting
from jaxgen.ablation.runs import Candidate
from jaxgen.metrics import Metric
from jaxgen.metrics.base import Statistics
from jaxgen.metrics.significance import compare_over_seeds, holm
from jaxgen.reports.table import Column, Row

SEEDS = Column("seeds", "seeds", "d", "Training seeds times sampling seeds, which means are over.")


@dataclass(frozen=True, kw_only=True)
class Group(Setting):
    """The settings that differ in their seeds alone, by their places in the grid."""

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


def partners(groups: Sequence[Group], baseline: Group) -> dict[int, int]:
    """For each setting, the seed of the baseline to set beside it: its own, where there is one."""
    found: dict[int, int] = {}
    for group in groups:
        for run, indices in group.by_run.items():
            others = baseline.by_run.get(run, baseline.members)
            found |= {index: others[place % len(others)] for place, index in enumerate(indices)}
    return found


def mean_rows(groups: Sequence[Group], rows: Sequence[Row], keys: Sequence[str]) -> list[Row]:
    def mean(group: Group, key: str) -> float | None:
        values = [rows[index][key] for index in group.members if rows[index].get(key) is not None]
        return statistics.mean(values) if values else None

    return [{key: mean(group, key) for key in keys} for group in groups]


def estimate_rows(
    groups: Sequence[Group],
    rows: Sequence[Row],
    metric: Metric,
    counts: Sequence[Statistics],
    baseline: int,
    **resampling: Any,
) -> list[Row]:
    """A metric's deviation, interval and test. Where no seeds come in, those of `rows` stand."""
    name = metric.name
    found: list[Row] = []
    alone = [rows[each.members[0]] if len(each.members) == 1 else None for each in groups]
    systems = [{run: [counts[i] for i in own] for run, own in g.by_run.items()} for g in groups]
    pooled = [] if all(alone) else compare_over_seeds(metric, systems, baseline, **resampling)
    for index, (group, own) in enumerate(zip(groups, alone, strict=True)):
        scores = [rows[member][name] for member in group.members]
        found.append(
            {
                "std": None if own else statistics.stdev(scores),
                "low": own[f"{name}_low"] if own else pooled[index].low,
                "high": own[f"{name}_high"] if own else pooled[index].high,
                "p_value": (
                    own[f"{name}_p_value"] if own and alone[baseline] else pooled[index].p_value
                ),
                "p_holm": None,
            }
        )
    tested = [each for each in found if each["p_value"] is not None]
    for each, corrected in zip(tested, holm([each["p_value"] for each in tested]), strict=True):
        each["p_holm"] = corrected
    return [{f"{name}_{key}": value for key, value in each.items()} for each in found]
