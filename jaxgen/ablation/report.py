"""An ablation's page: the table, quality against settings and cost, and outputs side by side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jaxgen.ablation import measures
from jaxgen.ablation.charts import Charts
from jaxgen.ablation.comparison import Ablation
from jaxgen.reports.figures import files_of, render
from jaxgen.reports.page import page_text
from jaxgen.reports.table import metric_title, printable
from jaxgen.runs.results_folder import ResultsFolder, write_text

MOST_LINES = 3000
_MOST_CHARACTERS = 6_000_000


def write_report(
    ablation: Ablation, folder: ResultsFolder, title: str, defaults: Mapping[str, Any]
) -> None:
    """The page and the figures."""
    swept, charts = measures.swept_keys(ablation.groups), Charts(ablation)
    figures = render(
        against_settings=charts.against_settings(),
        against_cost=charts.against_cost(),
        against_length=charts.against_length(),
    )
    folder.write_figures(files_of(figures))
    page = page_text(
        "report.html",
        title=title,
        ablation=ablation,
        fixed={k: value for k, value in ablation.groups[0].values.items() if k not in swept},
        metric_titles={metric.name: metric_title(metric.name) for metric in ablation.metrics},
        significant=ablation.significant,
        defaults=defaults,
        data=_differences(ablation),
        **figures,
    )
    write_text(folder.report, page)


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
            {"title": metric_title(metric.name), "sign": metric.direction}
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
    line_scores = np.stack(list(ablation.line_scores.values()), axis=-1).round(3)
    room = _MOST_CHARACTERS
    for line in order:
        places: dict[tuple, int] = {}
        outputs: list[dict[str, Any]] = []
        choices = []
        for setting, own in enumerate(decoded):
            # A text has other figures if it is split otherwise, or heads another n-best list.
            scores = line_scores[setting, line].tolist()
            identity = own.text[line], own.length[line], *scores
            if places.setdefault(identity, len(outputs)) == len(outputs):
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
