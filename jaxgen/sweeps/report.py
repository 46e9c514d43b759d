"""A sweep's files: its two tables, its figures, and a page with them all."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from jaxgen.reports.figures import files_of, render
from jaxgen.reports.page import page_text
from jaxgen.reports.plots import COLOURS, DEVIATION, Chart, Point, Series, Style, describe, style_of
from jaxgen.reports.table import ResultTable, metric_title
from jaxgen.runs.results_folder import write_text
from jaxgen.sweeps.folder import SweepFolder
from jaxgen.sweeps.results import RunHistory, Sweep

MOST_TRIAL_CURVES = 300
_MOST_POINTS = 150  # in one learning curve
_OTHERS, _OTHERS_STYLE = "other settings", Style("#a8b3c2")


def write_report(
    sweep: Sweep, folder: SweepFolder, heading: str, latex_columns: Sequence[str] = ()
) -> None:
    write_text(folder.path / "results.csv", sweep.trials.csv())
    write_text(folder.path / "summary.csv", sweep.summary.csv())
    coloured = _best(sweep, sweep.summary, len(COLOURS))
    names = [_name(sweep, i) if i in coloured else _OTHERS for i in range(len(sweep.members))]
    styles = {names[index]: style_of(place) for place, index in enumerate(coloured)}
    styles[_OTHERS] = _OTHERS_STYLE
    means = {index: (names[index], sweep.histories[index]) for index in coloured}
    trials = {
        trial: (name, [history])
        for name, members, histories in zip(names, sweep.members, sweep.histories, strict=True)
        for trial, history in zip(members, histories, strict=True)
    }
    drawn = _best(sweep, sweep.trials, MOST_TRIAL_CURVES)
    drawn.sort(key=lambda trial: trials[trial][0] != _OTHERS)  # Grey lies under the colours.
    figures = render(
        curves=_curves(means, len(names), styles, "row"),
        against_settings=list(_against_settings(sweep)),
        trial_curves=_curves({i: trials[i] for i in drawn}, len(trials), styles, "trial"),
    )
    folder.write_figures(files_of(figures))
    page = page_text(
        "sweep.html",
        title=heading,
        sweep=sweep,
        colours=[styles[name].colour for name in names],
        trial_colours={trial: styles[name].colour for trial, (name, _) in trials.items()},
        data={"members": sweep.members},
        **figures,
    )
    write_text(folder.report, page)
    write_text(folder.path / "results.tex", sweep.trials.latex())
    write_text(folder.path / "summary.tex", sweep.summary.latex(latex_columns))


def _best(sweep: Sweep, table: ResultTable, count: int) -> list[int]:
    """The best rows, in the table's order."""
    metric = sweep.metrics[0]
    sign = -metric.direction
    scores = [row[f"valid_{metric.name}"] for row in table.rows]
    ranked = sorted(range(len(scores)), key=lambda i: (scores[i] is None, sign * (scores[i] or 0)))
    return sorted(ranked[:count])


def _curves(
    rows: Mapping[int, tuple[str, Sequence[RunHistory]]],
    total: int,
    styles: Mapping[str, Style],
    row_ids: str,
) -> list[Chart]:
    """A chart for each logged figure, with a curve for each of a table's named `rows`."""
    logged = (entry for _, histories in rows.values() for each in histories for entry in each)
    keys = dict.fromkeys(k for entry in logged for k in entry if k.startswith(("train", "valid")))

    def chart(key: str) -> Chart:
        series = [
            Series(name, _curve(histories, key, row), markers=False)
            for row, (name, histories) in rows.items()
        ]
        ys = [point.y for each in series for point in each.points] or [0]
        split, _, figure = key.partition("_")
        is_loss = key.endswith("loss")
        return Chart(
            "epoch",
            f"{split} {metric_title(figure)}{'' if is_loss else ', greedy'}",
            series,
            note=f"The best {len(rows)} of {total}" if len(rows) < total else "",
            logarithmic=False,
            logarithmic_y=is_loss and max(ys) > 30 * min(ys) > 0,
            all_intervals=True,
            styles=styles,
            row_ids=row_ids,
            name=f"{key} by epoch {'of trials' if row_ids == 'trial' else ''}",
        )

    return list(map(chart, keys))


def _curve(histories: Sequence[RunHistory], key: str, row: int) -> list[Point]:
    """The mean over seeds, in a band from the lowest to the highest."""
    by_epoch = defaultdict(list)
    for entry in (entry for history in histories for entry in history):
        if math.isfinite(entry.get(key, math.nan)):
            by_epoch[entry["epoch"]].append(entry[key])
    points = [
        Point(epoch, statistics.fmean(ys), (min(ys), max(ys)) if len(ys) > 1 else None, row)
        for epoch, ys in sorted(by_epoch.items())
    ]
    return points[:: -(len(points) // _MOST_POINTS + 1)]


def _against_settings(sweep: Sweep) -> Iterator[Chart]:
    """For each value of a key, the best that any setting with it reached."""
    metric, summary = sweep.metrics[0], sweep.summary
    choose = max if metric.higher_is_better else min
    columns = {column.key: column for column in summary.columns}
    score = columns[f"valid_{metric.name}"]
    for key in sweep.keys:
        by_value = defaultdict(list)
        for index, row in enumerate(summary.rows):
            if (mean := row[score.key]) is not None:
                value = "default" if row[key] is None else row[key]
                x = value if type(value) in (int, float) else str(value)
                by_value[x].append(
                    Point(x, mean, score.interval(row), index, index == summary.best)
                )
        if len(by_value) > 1:
            best = [choose(points, key=lambda point: point.y) for points in by_value.values()]
            labels = columns[key].heading, score.heading
            yield Chart(*labels, [Series("", best)], ring="best", bars=DEVIATION)


def _name(sweep: Sweep, index: int) -> str:
    row, columns = sweep.summary.rows[index], sweep.summary.columns[: len(sweep.keys)]
    values = {column.heading: row[column.key] for column in columns}
    return describe(values, list(values))
