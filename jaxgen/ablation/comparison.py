"""The settings of an ablation, set side by side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgen.ablation import measures, search_errors
from jaxgen.ablation.examples import Examples
from jaxgen.ablation.folder import outputs_file
from jaxgen.ablation.grid import Setting
from jaxgen.ablation.groups import Group, mean_rows, partners
from jaxgen.ablation.scores import Comparison, with_zeros
from jaxgen.ablation.searches import Decoded
from jaxgen.console import log
from jaxgen.metrics import Metric, Scorer
from jaxgen.metrics.base import Statistics
from jaxgen.metrics.significance import keeps_its_level
from jaxgen.reports.table import Column, ResultTable, Row, metric_title

Counts = Sequence[Statistics | None]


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
    by_length: ResultTable | None
    """The rows of `by_length.csv`: the summary's scores for each group of source lengths."""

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
        return "\n\n".join(table.text(width) for table in self._tables())

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self._tables())

    def _tables(self) -> list[ResultTable]:
        tables = [self.table if self.has_seeds else None, self.summary, self.by_length]
        return [table for table in tables if table]


def possible_columns(settings: Sequence[Setting], metrics: Sequence[Metric]) -> list[str]:
    """The keys that `compare_settings` may give, as far as is known before any search."""
    columns = [*measures.naming(settings)[1], measures.SEEDS, *measures.BEHAVIOUR, *measures.COST]
    columns += [column for each in metrics for column in measures.metric_columns(each, 0)]
    keys = [column.key for column in (*columns, *search_errors.COLUMNS)]
    return [*keys, "decoder", "note", "ensemble", f"validation_{metrics[0].name}"]


def compare_settings(
    settings: Sequence[Setting],
    comparison: Comparison,
    facts: Sequence[Row],
    on_test: Decodings,
    on_validation: Decodings | None = None,
    *,
    lengths: Mapping[str, Int[np.ndarray, " _"]],
) -> Ablation:
    """`facts` are the cells that needed the models at hand. `lengths` are groups of lines."""
    examples, real, scorers, decoded = on_test
    first, groups, baseline = scorers[0].metric, comparison.groups, comparison.baseline_group
    cells = _Cells(groups, len(settings))
    cells.add_facts([Column("ensemble", "ensemble of")], facts)
    deciding = first.name
    if on_validation:
        deciding = f"validation_{first.name}"
        meaning = "On the validation set, which chose the best."
        title, scorer = f"valid {metric_title(first.name)}", on_validation.scorers[0]
        scores = [{deciding: scorer.corpus_score(each.nbest)} for each in on_validation.decoded]
        cells.add([Column(deciding, title, f".{first.decimals}f", meaning)], scores)

    is_sound = keeps_its_level(comparison.test, int(real.sum()))
    significant = measures.SIGNIFICANT if is_sound else 0
    counted = [(scorer, own) for scorer in scorers if (own := _counts(scorer, decoded))]
    for scorer, counts in counted:
        shown = measures.metric_columns(scorer.metric, significant)
        cells.add(shown, *comparison.cells(scorer.metric, counts))
    baselines = partners(groups, groups[baseline])
    cells.add(measures.BEHAVIOUR, measures.behaviour_rows(decoded, examples, baselines, real))
    cells.add_facts(search_errors.COLUMNS, facts)
    cells.add(measures.COST, [{} for _ in settings])
    for row, setting, known in zip(cells.rows, settings, facts, strict=True):
        row["outputs"] = outputs_file(setting.label)
        if known["run"]:  # Its path, in place of its short name.
            row["run"] = known["run"]

    choice = _Choice(deciding, first.direction, on_validation is not None)
    of_settings = _table(settings, cells.columns, cells.rows, comparison.baseline, choice)
    seeds = [measures.SEEDS] if len(groups) < len(settings) else []
    return Ablation(
        table=of_settings,
        settings=settings,
        baseline=comparison.baseline,
        best=of_settings.best or 0,
        test=on_test._replace(scorers=[scorer for scorer, _ in counted]),
        validation=on_validation,
        line_scores={
            scorer.metric.name: np.array([*map(scorer.metric.segment_scores, with_zeros(counts))])
            for scorer, counts in counted
        },
        resampling={key: getattr(comparison, key) for key in ("test", "resamples", "seed")},
        significant=significant,
        summary=_table(groups, [*seeds, *cells.columns], cells.means, baseline, choice),
        groups=groups,
        baseline_group=baseline,
        by_length=_by_length(comparison, counted, lengths) if lengths else None,
    )


class _Cells:
    """A row for each setting and one for each group of seeds, which grow column by column."""

    def __init__(self, groups: Sequence[Group], settings: int) -> None:
        self._groups = groups
        self.rows: list[Row] = [{} for _ in range(settings)]
        self.means: list[Row] = [{"seeds": len(group.members)} for group in groups]
        self.columns: list[Column] = []

    def add(
        self, shown: Sequence[Column], cells: Sequence[Row], over_seeds: Sequence[Row] = ()
    ) -> None:
        _extend(self.rows, cells)
        _extend(self.means, over_seeds or mean_rows(self._groups, cells))
        self.columns += [c for c in shown if any(row.get(c.key) is not None for row in self.rows)]

    def add_facts(self, wanted: Sequence[Column], facts: Sequence[Row]) -> None:
        known = [column for column in wanted if any(column.key in each for each in facts)]
        self.add(known, [{column.key: each.get(column.key) for column in known} for each in facts])


class _Choice(NamedTuple):
    """How the best row is found."""

    key: str
    direction: int
    on_validation: bool


def _table(
    named: Sequence[Setting],
    columns: Sequence[Column],
    cells: Sequence[Row],
    baseline: int,
    choice: _Choice,
) -> ResultTable:
    best = int(np.argmax([row[choice.key] * choice.direction for row in cells]))
    marks = {"baseline": baseline} | ({"chosen": best} if choice.on_validation else {})
    notes = [", ".join(mark for mark in marks if marks[mark] == i) for i in range(len(named))]
    names, naming = measures.naming(named)
    _extend(names, [{"note": note} | row for note, row in zip(notes, cells, strict=True)])
    shown = sorted([Column("note", ""), *columns], key=lambda each: bool(each.format))
    return ResultTable([*naming, *shown], names, best)


def _counts(scorer: Scorer, decoded: Sequence[Decoded]) -> Counts:
    """None where the metric does not apply, and an empty list if it applies nowhere."""
    applies = [scorer.metric.applies_to(each.nbest) for each in decoded]
    if not any(applies):
        log.info("%s needs several outputs a line: set n_best or samples.", scorer.metric.name)
        return []
    pairs = zip(decoded, applies, strict=True)
    return [scorer.statistics(each.nbest) if does else None for each, does in pairs]


def _by_length(
    comparison: Comparison,
    counted: Sequence[tuple[Scorer, Counts]],
    lengths: Mapping[str, Int[np.ndarray, " _"]],
) -> ResultTable:
    rows: list[Row] = []
    for name, lines in lengths.items():
        own, naming = measures.naming(comparison.groups)
        for scorer, counts in counted:
            part = [None if each is None else each[lines] for each in counts]
            _extend(own, comparison.cells(scorer.metric, part)[1])
        rows += [{"sources": name, "segments": len(lines)} | row for row in own]
    figures = [column for each, _ in counted for column in measures.metric_columns(each.metric, 0)]
    figures = [column for column in figures if any(row[column.key] is not None for row in rows)]
    counts_column = Column("segments", "segments", ",")
    return ResultTable([Column("sources", "sources"), *naming, counts_column, *figures], rows)


def _extend(rows: Sequence[Row], cells: Sequence[Row]) -> None:
    for row, own in zip(rows, cells, strict=True):
        row |= own
