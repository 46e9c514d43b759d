"""The settings of an ablation, set side by side."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxgen.ablation import measures, search_errors, summary
from jaxgen.ablation.examples import Examples
from jaxgen.ablation.folder import outputs_file
from jaxgen.ablation.grid import Setting
from jaxgen.ablation.searches import Decoded
from jaxgen.ablation.summary import Group
from jaxgen.metrics import Metric, Scorer
from jaxgen.metrics.significance import keeps_its_level
from jaxgen.reports.table import Column, ResultTable, Row, metric_title


class Decodings(NamedTuple):
    """Every setting's outputs for one set of examples."""

    examples: Examples
    real: Bool[np.ndarray, " lines"]
    """The lines that are not blank."""
    scorers: Sequence[Scorer]
    decoded: Sequence[Decoded]


@dataclass(frozen=True, repr=False)
class Ablation:
    """What `jaxgen.ablate` returns. `table.rows` are the rows of `results.csv`."""

    table: ResultTable
    settings: Sequence[Setting]
    baseline: int
    best: int
    """The best setting by the first metric: on the validation set, if there is one."""
    test: Decodings
    validation: Decodings | None
    line_scores: dict[str, Float[np.ndarray, "settings lines"]]
    resampling: dict[str, Any]
    significant: float
    """The p-value to be under. It is 0 if the chosen test cannot be trusted on so few lines."""
    summary: ResultTable
    """The rows of `summary.csv`: the means over seeds. With no seeds, the figures of `table`."""
    groups: Sequence[Group]
    """For each row of `summary`."""
    baseline_group: int

    @property
    def has_seeds(self) -> bool:
        return len(self.groups) < len(self.settings)

    @property
    def run_keys(self) -> list[str]:
        """The keys of `summary` that describe the model, and not the decoder."""
        return list(dict.fromkeys(key for group in self.groups for key in group.model))

    @property
    def test_name(self) -> str:
        return "min F′" if self.has_seeds else self.resampling["test"]

    @property
    def outputs(self) -> dict[str, list[str]]:
        """Each setting's outputs for the test set, by its label."""
        pairs = zip(self.settings, self.test.decoded, strict=True)
        return {setting.label: decoded.text for setting, decoded in pairs}

    @property
    def metrics(self) -> list[Metric]:
        return [scorer.metric for scorer in self.test.scorers]

    def text(self, width: float = math.inf) -> str:
        tables = [self.table, self.summary] if self.has_seeds else [self.summary]
        return "\n\n".join(table.text(width) for table in tables)

    def __repr__(self) -> str:
        return self.text()


def compare_settings(
    settings: Sequence[Setting],
    groups: Sequence[Group],
    facts: Sequence[Row],
    on_test: Decodings,
    on_validation: Decodings | None = None,
    *,
    baseline: int,
    **resampling: Any,
) -> Ablation:
    """`facts` are the cells of each setting that needed its model: see `_Job.decode`."""
    examples, real, scorers, decoded = on_test
    first = scorers[0].metric
    baseline_group = next(i for i, group in enumerate(groups) if baseline in group.members)
    rows: list[Row] = [{} for _ in settings]
    columns: list[Column] = []

    def add(new_columns: Sequence[Column], new_rows: Sequence[Row]) -> None:
        for row, new in zip(rows, new_rows, strict=True):
            row |= new
        columns.extend(c for c in new_columns if any(r.get(c.key) is not None for r in rows))

    def add_facts(wanted: Sequence[Column]) -> None:
        known = [column for column in wanted if any(column.key in each for each in facts)]
        add(known, [{column.key: each.get(column.key) for column in known} for each in facts])

    add_facts([Column("ensemble", "ensemble of")])
    deciding = first.name
    if on_validation:
        deciding = f"validation_{first.name}"
        meaning = "On the validation set, which chose the best."
        title, scorer = f"valid {metric_title(first.name)}", on_validation.scorers[0]
        scores = [{deciding: scorer.corpus_score(each.text)} for each in on_validation.decoded]
        add([Column(deciding, title, f".{first.decimals}f", meaning)], scores)

    line_scores = {}
    over_seeds: list[Row] = [{} for _ in groups]
    draws = {key: resampling[key] for key in ("resamples", "seed")}
    is_sound = keeps_its_level(resampling["test"], int(real.sum()))
    significant = measures.SIGNIFICANT if is_sound else 0
    for scorer in scorers:
        metric, counts = scorer.metric, [scorer.statistics(each.text) for each in decoded]
        estimates = measures.metric_rows(metric, counts, baseline=baseline, **resampling)
        add(measures.metric_columns(metric, significant), estimates)
        estimates = summary.estimate_rows(groups, rows, metric, counts, baseline_group, **draws)
        over_seeds = list(map(operator.or_, over_seeds, estimates))
        line_scores[metric.name] = np.array(list(map(metric.segment_scores, counts)))
    partners = summary.partners(groups, groups[baseline_group])
    baselines = [partners[index] for index in range(len(settings))]
    add(measures.BEHAVIOUR, measures.behaviour_rows(decoded, examples, baselines, real))
    add_facts(search_errors.COLUMNS)
    add(measures.COST, [{} for _ in rows])

    def table(
        named: Sequence[Setting], figures: Sequence[Row], baseline: int, *own: Column
    ) -> ResultTable:
        sign = 1 if first.higher_is_better else -1
        best = int(np.argmax([sign * row[deciding] for row in figures]))
        marks = {"baseline": baseline} | ({"chosen": best} if on_validation else {})
        notes = [", ".join(mark for mark in marks if marks[mark] == i) for i in range(len(named))]
        blank = dict.fromkeys(measures.all_keys(named))
        triples = zip(named, notes, figures, strict=True)
        return ResultTable(
            [
                *(Column(key, key) for key in measures.swept_keys(named) or ["decoder"]),
                *(column for column in columns if not column.format),
                Column("note", ""),
                *own,
                *(column for column in columns if column.format),
            ],
            [blank | each.values | {"note": note} | row for each, note, row in triples],
            best,
        )

    means = summary.mean_rows(groups, rows, list(rows[0]))
    triples = zip(groups, means, over_seeds, strict=True)
    means = [{"seeds": len(group.members)} | mean | own for group, mean, own in triples]
    for row, setting, own in zip(rows, settings, facts, strict=True):
        row["outputs"] = outputs_file(setting.label)
        if own["run"]:  # Its path, in place of its short name.
            row["run"] = own["run"]
    of_settings = table(settings, rows, baseline)
    return Ablation(
        of_settings,
        settings,
        baseline,
        of_settings.best or 0,
        on_test,
        on_validation,
        line_scores,
        resampling,
        significant,
        table(groups, means, baseline_group, *[summary.SEEDS] * (len(groups) < len(settings))),
        groups,
        baseline_group,
    )
