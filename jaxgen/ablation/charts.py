"""An ablation's charts: quality against each key of the grid, and against cost."""

import itertools
from collections.abc import Iterator, Sequence, Sized
from dataclasses import replace

from jaxgen.ablation import measures
from jaxgen.ablation.comparison import Ablation
from jaxgen.metrics import Metric
from jaxgen.reports.plots import (
    COLOURS,
    DEVIATION,
    MARKERS,
    Chart,
    Style,
    describe,
    has_deviations,
    series_of,
    style_of,
)
from jaxgen.reports.table import Row, metric_title

_COSTS = {"model_calls": "model calls a line", "seconds": "seconds"}
_MOST_NAMES = 30  # along an axis


class Charts:
    def __init__(self, ablation: Ablation) -> None:
        self._ablation, table = ablation, ablation.summary
        self._swept = measures.swept_keys(ablation.groups)
        self._of_model = [key for key in self._swept if key in ablation.run_keys]
        self._of_decoder = [key for key in self._swept if key not in self._of_model]
        naming = list(dict.fromkeys(["decoder", *self._of_decoder]))
        rows: list[Row] = [row | {"setting": describe(row, naming)} for row in table.rows]
        self._table = replace(table, rows=rows)
        self._baseline = rows[ablation.baseline_group]
        # Along the number that most changes the cost, points of the cost charts are joined up.
        numbers = [k for k in self._of_decoder if len(self._values(k)) > 1 and not self._is_text(k)]
        self._families = self._without(max(numbers, key=self._cost_factor, default=""))

    def against_settings(self) -> list[Chart]:
        axes = [each for each in self._axes() if not self._is_crowded(each[0])]
        charts = (
            self._chart(metric, x, label, by, name)
            for x, label, by, name in axes
            for metric in self._ablation.metrics
        )
        return [chart for chart in charts if chart.series]

    def against_cost(self) -> list[Chart]:
        metric, costs = self._ablation.metrics[0], _COSTS if len(self._table.rows) > 1 else {}
        charts = (self._chart(metric, x, label, self._families, x) for x, label in costs.items())
        return [chart for chart in charts if chart.series]

    def against_length(self) -> list[Chart]:
        """The baseline has a score at each length, so it is the first series and not a line."""
        table, metric = self._ablation.by_length, self._ablation.metrics[0]
        if not table:
            return []
        baseline, sign = describe(self._baseline, self._swept), metric.direction
        scores = {describe(row, self._swept): sign * row[metric.name] for row in self._table.rows}
        best = sorted(scores, key=lambda name: (name != baseline, -scores[name]))[: len(COLOURS)]
        series = series_of(table, "sources", metric.name, self._swept)
        shown = [each for each in series if each.name in best]
        chart = self._chart(metric, "setting", "source length", self._swept, "length")
        return [
            replace(
                chart,
                series=sorted(shown, key=lambda each: each.name != baseline),
                note=f"The baseline comes first. {_note(shown, series)}".strip(" ."),
                baseline=None,
                row_ids="length",
            )
        ]

    def _axes(self) -> Iterator[tuple[str, str, Sequence[str], str]]:
        """Each x axis: its key, its label, the keys that tell series apart, and its files' name."""
        is_crossed = bool(self._of_model and self._of_decoder)
        has_gaps = any(row[key] is None for row in self._table.rows for key in self._of_decoder)
        if is_crossed or has_gaps or "decoder" in self._swept:
            yield "setting", "", self._of_model or self._families, "decoder"
        for key in self._swept:
            is_text = self._is_text(key)
            is_shown = key == "decoder" or (is_crossed and is_text and key in self._of_model)
            if len(self._values(key)) > 1 and not is_shown:
                yield key, key, self._without(key) or [key] * is_text, key

    def _chart(self, metric: Metric, x: str, label: str, by: Sequence[str], name: str) -> Chart:
        series, styles = series_of(self._table, x, metric.name, by), self._styles(by)
        sign = metric.direction
        merits = [max((point.ringed, sign * point.y) for point in each.points) for each in series]
        ranked = sorted(range(len(series)), key=merits.__getitem__, reverse=True)
        best = [series[index] for index in sorted(ranked[: len(COLOURS) * (2 if styles else 1)])]
        has_seeds, height = has_deviations(self._table, metric.name), self._baseline[metric.name]
        baseline = f"baseline: {describe(self._baseline, self._swept)}"
        return Chart(
            label,
            metric_title(metric.name),
            best,
            note=_note(best, series),
            all_intervals=has_seeds,
            baseline=None if height is None else (baseline, height),
            ring="chosen" if self._ablation.validation else "best",
            bars=DEVIATION if has_seeds else "95% interval",
            styles=styles,
            name=f"{metric.name} by {name}",
        )

    def _styles(self, by: Sequence[str]) -> dict[str, Style]:
        """Where there are several models, each has a colour, and its decoders differ in shape."""
        rows, rest = self._table.rows, [key for key in by if key not in self._of_model]
        models = list(dict.fromkeys(describe(row, self._of_model) for row in rows))
        if not 1 < len(models) <= len(COLOURS) or not set(self._of_model) <= set(by):
            return {}
        looks = zip(itertools.cycle(MARKERS), itertools.cycle(["-", "--", ":", "-."]))
        shapes = dict(zip(dict.fromkeys(describe(row, rest) for row in rows), looks, strict=False))
        styles = {}
        for row in rows:
            own = style_of(models.index(describe(row, self._of_model)))
            styles[describe(row, by)] = (
                Style(own.colour, *shapes[describe(row, rest)]) if rest else own
            )
        return styles

    def _cost_factor(self, key: str) -> float:
        """By what factor the model calls change along a key, at most."""
        lines = series_of(self._table, key, "model_calls", self._without(key))
        calls = [[point.y + 1 for point in line.points] for line in lines]
        return max((max(each) / min(each) for each in calls), default=0)

    def _values(self, key: str) -> set:
        return {row[key] for row in self._table.rows} - {None}

    def _is_text(self, key: str) -> bool:
        return any(isinstance(value, str) for value in self._values(key))

    def _is_crowded(self, key: str) -> bool:
        return self._is_text(key) and len(self._values(key)) > _MOST_NAMES

    def _without(self, key: str) -> list[str]:
        return [other for other in self._swept if other != key]


def _note(shown: Sized, series: Sized) -> str:
    return f"The best {len(shown)} of {len(series)}" if len(shown) < len(series) else ""
