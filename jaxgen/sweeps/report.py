"""A sweep's files: its two tables, and a page with learning curves."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from jaxgen.reports.page import write_page
from jaxgen.reports.plots import COLOURS, Chart, Point, Series
from jaxgen.reports.table import Row, metric_title
from jaxgen.runs.results_folder import write_text
from jaxgen.sweeps.folder import SweepFolder
from jaxgen.sweeps.results import RunHistory, Sweep

_MOST_POINTS = 300  # in one learning curve


def write_report(sweep: Sweep, folder: SweepFolder, heading: str) -> None:
    write_text(folder.path / "results.csv", sweep.trials.csv())
    write_text(folder.path / "summary.csv", sweep.summary.csv())
    write_page(
        "sweep.html",
        folder.report,
        title=heading,
        sweep=sweep,
        curves=list(_curves(sweep)),
        setting_charts=list(_against_settings(sweep)),
    )


def _curves(sweep: Sweep) -> Iterator[Chart]:
    rows, metric = sweep.summary.rows, sweep.metrics[0]
    sign = -1 if metric.higher_is_better else 1
    scores = [row[f"valid_{metric.name}"] for row in rows]
    ranked = sorted(range(len(rows)), key=lambda i: (scores[i] is None, sign * (scores[i] or 0)))
    shown = sorted(ranked[: len(COLOURS)])
    note = f"The best {len(shown)} of {len(rows)}." if len(shown) < len(rows) else ""
    logged = (row for index in shown for history in sweep.histories[index] for row in history)
    for key in dict.fromkeys(k for row in logged for k in row if k.startswith(("train", "valid"))):
        series = [
            Series(_name(rows[index], sweep.keys), points, markers=len(points) < 10)
            for index in shown
            for points in [_curve(sweep.histories[index], key)]
        ]
        label = key.replace("_", " ") + ("" if key.endswith("loss") else ", greedy")
        yield Chart("epoch", label, series, note=note, logarithmic=False, all_intervals=True)


def _curve(histories: Sequence[RunHistory], key: str) -> list[Point]:
    """The mean over seeds, in a band from the lowest to the highest."""
    by_epoch = defaultdict(list)
    for row in (row for history in histories for row in history if key in row):
        by_epoch[row["epoch"]].append(row[key])
    points = [
        Point(epoch, statistics.fmean(values), (min(values), max(values)))
        for epoch, values in sorted(by_epoch.items())
    ]
    return points[:: -(len(points) // _MOST_POINTS + 1)]


def _against_settings(sweep: Sweep) -> Iterator[Chart]:
    """For each value of a key, the best that any setting with it reached."""
    metric = sweep.metrics[0]
    figure, choose = f"valid_{metric.name}", max if metric.higher_is_better else min
    for key in sweep.keys:
        by_value = defaultdict(list)
        for index, row in enumerate(sweep.summary.rows):
            if (mean := row[figure]) is not None:
                x = row[key] if type(row[key]) in (int, float) else str(row[key])
                spread = row[f"{figure}_std"]
                interval = (mean - spread, mean + spread) if spread else None
                by_value[x].append(Point(x, mean, interval, index, index == sweep.summary.best))
        if len(by_value) > 1:
            best = [choose(points, key=lambda point: point.y) for points in by_value.values()]
            yield Chart(key, f"valid {metric_title(metric.name)}", [Series("", best)])


def _name(row: Row, keys: Sequence[str]) -> str:
    return " ".join(f"{key.rpartition('.')[2]}={row[key]}" for key in keys)
