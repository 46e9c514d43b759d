"""An ablation's page: the table, quality against settings and cost, and outputs side by side."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxgen.ablation import measures
from jaxgen.ablation.comparison import Ablation
from jaxgen.metrics import Metric
from jaxgen.reports.page import write_page
from jaxgen.reports.plots import COLOURS, Chart, series_of
from jaxgen.reports.table import ResultTable, metric_title, printable

MOST_LINES = 3000
_MOST_CHARACTERS = 6_000_000
_COSTS = {"model_calls": "model calls a line", "seconds": "seconds"}


def write_report(ablation: Ablation, path: Path, title: str, defaults: Mapping[str, Any]) -> None:
    table, swept = ablation.table, measures.swept_keys(ablation.settings)
    fixed = {key: value for key, value in ablation.settings[0].values.items() if key not in swept}
    keys = [key for key in swept if len({row[key] for row in table.rows} - {None}) > 1]
    # Along the key that most changes the cost, points of the cost charts are joined up.
    costliest = max(set(keys) - {"decoder"}, key=lambda key: _spread(table, key, swept), default="")
    write_page(
        "report.html",
        path,
        title=title,
        ablation=ablation,
        fixed=fixed,
        labels=[setting.label for setting in ablation.settings],
        metric_titles={metric.name: metric_title(metric.name) for metric in ablation.metrics},
        significant=ablation.significant,
        defaults=defaults,
        setting_charts=[
            _chart(table, key, key, metric, [other for other in swept if other != key])
            for key in keys
            if key != "decoder"
            for metric in ablation.metrics
        ],
        cost_charts=[
            _chart(table, key, label, ablation.metrics[0], [k for k in swept if k != costliest])
            for key, label in _COSTS.items()
            if any(row[key] is not None for row in table.rows)
        ],
        data=_differences(ablation),
    )


def _chart(table: ResultTable, x: str, label: str, metric: Metric, by: Sequence[str]) -> Chart:
    series = series_of(table, x, metric.name, by)
    chart = Chart(label, metric_title(metric.name), series)
    if len(series) <= len(COLOURS):
        return chart
    sign = 1 if metric.higher_is_better else -1
    merits = [max((point.ringed, sign * point.y) for point in each.points) for each in series]
    ranked = sorted(range(len(series)), key=merits.__getitem__, reverse=True)
    best = [series[index] for index in sorted(ranked[: len(COLOURS)])]
    return dataclasses.replace(chart, series=best, note=f"The best {len(best)} of {len(series)}.")


def _spread(table: ResultTable, key: str, swept: Sequence[str]) -> tuple[float, str]:
    """By what factor the model calls change along a key, at most."""
    lines = series_of(table, key, "model_calls", [other for other in swept if other != key])
    calls = [[point.y + 1 for point in line.points] for line in lines]
    return max((max(each) / min(each) for each in calls), default=0), key


def _differences(ablation: Ablation) -> dict[str, Any]:
    decoded = ablation.test.decoded
    varied = [len(set(texts)) > 1 for texts in zip(*(each.text for each in decoded), strict=True)]
    spread = np.ptp(ablation.line_scores[ablation.metrics[0].name], axis=0)
    order = [line for line in np.argsort(-spread, kind="stable").tolist() if varied[line]]
    lines = list(_lines(ablation, order[:MOST_LINES]))
    other = ablation.best if ablation.best != ablation.baseline else None
    most_changed = int(np.argmax([row["changed"] for row in ablation.table.rows]))
    return {
        "labels": [printable(setting.label) for setting in ablation.settings],
        "metrics": [
            {"title": metric_title(metric.name), "sign": 1 if metric.higher_is_better else -1}
            for metric in ablation.metrics
        ],
        "pair": [ablation.baseline, most_changed if other is None else other],
        "total": len(varied),
        "leftOut": len(order) - len(lines),
        "lines": lines,
    }


def _lines(ablation: Ablation, order: Sequence[int]) -> Iterator[dict[str, Any]]:
    """Each line's distinct outputs, and which of them each setting gave, until the page is full."""
    examples, _, _, decoded = ablation.test
    room = _MOST_CHARACTERS
    for line in order:
        places: dict[tuple[str, int], int] = {}
        outputs: list[dict[str, Any]] = []
        choices = []
        for setting, own in enumerate(decoded):
            # Two ways to split the same text have different log-probabilities.
            identity = own.text[line], own.length[line]
            if places.setdefault(identity, len(outputs)) == len(outputs):
                scores = [round(each[setting, line], 3) for each in ablation.line_scores.values()]
                log_prob = round(own.log_prob[line], 3) if np.isfinite(own.log_prob[line]) else None
                outputs.append({"text": own.text[line], "logProb": log_prob, "scores": scores})
            choices.append(places[identity])
        entry = {
            "number": line + 1,
            "source": examples.sources[line],
            "references": [text for text in examples.references[line] if text.strip()],
            "outputs": outputs,
            "choices": choices,
        }
        room -= len(str(entry))
        if room < 0:
            return
        yield entry
