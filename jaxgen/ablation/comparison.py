"""The settings of an ablation, set side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxgen.ablation import measures, search_errors
from jaxgen.ablation.examples import Examples
from jaxgen.ablation.folder import outputs_file
from jaxgen.ablation.grid import Setting
from jaxgen.ablation.searches import Decoded
from jaxgen.decoding import Decoder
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

    @property
    def outputs(self) -> dict[str, list[str]]:
        """Each setting's outputs for the test set, by its label."""
        pairs = zip(self.settings, self.test.decoded, strict=True)
        return {setting.label: decoded.text for setting, decoded in pairs}

    @property
    def metrics(self) -> list[Metric]:
        return [scorer.metric for scorer in self.test.scorers]

    def __repr__(self) -> str:
        return self.table.text()


def compare_settings(
    settings: Sequence[Setting],
    decoders: Sequence[Decoder],
    on_test: Decodings,
    on_validation: Decodings | None = None,
    *,
    baseline: int,
    ensemble: int | None = None,
    **resampling: Any,
) -> Ablation:
    examples, real, scorers, decoded = on_test
    first = scorers[0].metric
    sign = 1 if first.higher_is_better else -1
    keys = list(dict.fromkeys(key for setting in settings for key in setting.values))
    rows: list[Row] = [dict.fromkeys(keys) | setting.values for setting in settings]
    columns = [Column(key, key) for key in measures.swept_keys(settings) or ["decoder"]]

    def add(new_columns: Sequence[Column], new_rows: Sequence[Row]) -> None:
        for row, new in zip(rows, new_rows, strict=True):
            row |= new
        columns.extend(c for c in new_columns if any(r.get(c.key) is not None for r in rows))

    if ensemble:
        add([Column("ensemble", "ensemble of")], [{"ensemble": ensemble}] * len(rows))
    deciding = on_validation or on_test
    scores = [deciding.scorers[0].corpus_score(each.text) for each in deciding.decoded]
    best = int(np.argmax(sign * np.array(scores)))
    marks = {"baseline": baseline} | ({"chosen": best} if on_validation else {})
    notes = [", ".join(mark for mark in marks if marks[mark] == i) for i in range(len(rows))]
    add([Column("note", "")], [{"note": note} for note in notes])
    if on_validation:
        key, meaning = f"validation_{first.name}", "On the validation set, which chose the best."
        column = Column(key, f"valid {metric_title(first.name)}", f".{first.decimals}f", meaning)
        add([column], [{key: score} for score in scores])

    line_scores = {}
    is_sound = keeps_its_level(resampling["test"], int(real.sum()))
    significant = measures.SIGNIFICANT if is_sound else 0
    for scorer in scorers:
        metric, counts = scorer.metric, [scorer.statistics(each.text) for each in decoded]
        estimates = measures.metric_rows(metric, counts, baseline=baseline, **resampling)
        add(measures.metric_columns(metric, significant), estimates)
        line_scores[metric.name] = np.array(list(map(metric.segment_scores, counts)))
    add(measures.BEHAVIOUR, measures.behaviour_rows(decoded, examples, baseline, real))
    quality = sign * line_scores[first.name]
    errors = search_errors.split_errors(decoders, decoded, examples.references, quality)
    shares = [{key: measures.mean(flags, real) for key, flags in each.items()} for each in errors]
    shown = [column for column in search_errors.COLUMNS if any(column.key in s for s in shares)]
    add(shown, [{column.key: each.get(column.key) for column in shown} for each in shares])
    add(measures.COST, [{"outputs": outputs_file(setting.label)} for setting in settings])

    table = ResultTable(columns, rows, best)
    return Ablation(
        table,
        settings,
        baseline,
        best,
        on_test,
        on_validation,
        line_scores,
        resampling,
        significant,
    )
