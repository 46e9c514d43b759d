"""One metric's cells: scores, intervals and tests, for each setting and over its seeds."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxgen.ablation.groups import Group
from jaxgen.metrics import Metric
from jaxgen.metrics.base import Statistics
from jaxgen.metrics.significance import Estimate, Test, compare, compare_over_seeds, holm
from jaxgen.reports.table import Row


@dataclass(frozen=True)
class Comparison:
    groups: Sequence[Group]
    baseline: int
    """A setting's index."""
    test: Test
    resamples: int
    seed: int

    @property
    def baseline_group(self) -> int:
        return next(i for i, group in enumerate(self.groups) if self.baseline in group.members)

    def cells(
        self, metric: Metric, counts: Sequence[Statistics | None]
    ) -> tuple[list[Row], list[Row]]:
        """For the settings and for the groups. They are blank where the metric does not apply."""
        applies = [each is not None for each in counts]
        filled = with_zeros(counts)
        draws: Any = {"resamples": self.resamples, "seed": self.seed}
        singly = compare(metric, filled, baseline=self.baseline, test=self.test, **draws)
        members, baseline = [group.members for group in self.groups], self.baseline_group
        jointly = [singly[own[0]] for own in members]
        if len(members) < len(counts):
            runs = [group.by_run.items() for group in self.groups]
            systems = [{run: [filled[i] for i in own] for run, own in each} for each in runs]
            for index, pooled in enumerate(compare_over_seeds(metric, systems, baseline, **draws)):
                # Where no seeds come in, a row keeps its own interval and test.
                if len(members[index]) > 1:
                    jointly[index] = pooled
                elif len(members[baseline]) > 1:
                    jointly[index] = replace(jointly[index], p_value=pooled.p_value)
        means = _rows(metric, jointly, [all(applies[i] for i in own) for own in members], baseline)
        for row, own in zip(means, members, strict=True):
            has_spread = len(own) > 1 and row[metric.name] is not None
            scores = (singly[index].score for index in own)
            row[f"{metric.name}_std"] = statistics.stdev(scores) if has_spread else None
        return _rows(metric, singly, applies, self.baseline), means


def with_zeros(counts: Sequence[Statistics | None]) -> list[Statistics]:
    zeros = np.zeros_like(next(each for each in counts if each is not None))
    return [zeros if each is None else each for each in counts]


def _rows(
    metric: Metric, estimates: Sequence[Estimate], applies: Sequence[bool], baseline: int
) -> list[Row]:
    tested = {
        index: each.p_value
        for index, each in enumerate(estimates)
        if each.p_value is not None and applies[index] and applies[baseline]
    }
    corrected = dict(zip(tested, holm(list(tested.values())), strict=True))
    rows: list[Row] = []
    for index, each in enumerate(estimates):
        beside = {"low": each.low, "high": each.high}
        tests = {"p_value": tested.get(index), "p_holm": corrected.get(index)}
        row = {metric.name: each.score} | {
            f"{metric.name}_{k}": x for k, x in (beside | tests).items()
        }
        rows.append(row if applies[index] else dict.fromkeys(row))
    return rows
