"""Charts as matplotlib figures, at the width of a paper's column and each with its legend."""

import logging
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from jaxgen.reports.plots import Chart, Series
from jaxgen.reports.table import printable

# Lengths are in points. They are worked out here, because matplotlib's own layout would draw
# each figure twice.
COLUMN = 218  # 7.7 cm, as at ACL. The columns of ICML and IEEE are a little wider.
_PLOT, _LINE, _PAD, _HANDLE = 118, 9, 4, 24
_FONT = 7
_INK = "#0f172a"
_RING: Any = {"marker": "o", "markersize": 8, "fillstyle": "none", "color": _INK, "mew": 0.6}
_BASELINE: Any = {"color": "#475569", "linestyle": (0, (4, 3)), "linewidth": 0.7}
_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#64748b",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelsize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titley": 1,  # Left to itself, matplotlib would measure every label to place a title.
    "font.size": _FONT,
    "grid.color": "#e8edf3",
    "grid.linewidth": 0.5,
    "legend.borderaxespad": 0,
    "legend.borderpad": 0,
    "legend.columnspacing": 1,
    "legend.frameon": False,
    "legend.handlelength": 1.8,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "jaxgen",
    "text.parse_math": False,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
}
logging.getLogger("fontTools").setLevel(logging.ERROR)  # It reports each font that it embeds.


@contextmanager
def drawn(charts: Sequence[Chart], columns: int = 1) -> Iterator[Figure]:
    """A figure of `styled` charts, to save inside the block."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # In an SVG it is the viewer that draws the text, with its own fonts.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        panels = list(map(_Panel, charts))
        rows = [panels[first : first + columns] for first in range(0, len(panels), columns)]
        heights = [max(panel.height for panel in row) for row in rows]
        figure = Figure((COLUMN * columns / 72, sum(heights) / 72))
        for index, row in enumerate(rows):
            for place, panel in enumerate(row):
                panel.draw(figure, COLUMN * place, sum(heights[index:]))
        yield figure


class _Panel:
    """From the top: a title, the plot, its x axis, and the legends."""

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.xs = list(dict.fromkeys(point.x for each in chart.series for point in each.points))
        self.are_names = any(isinstance(x, str) for x in self.xs)
        names = [printable(str(x)) for x in self.xs] if self.are_names else []
        room = (COLUMN - 40) / max(len(names), 1) - 2
        # Names that do not fit side by side go down the y axis.
        self.sideways = any(_width(word) > room for name in names for word in name.split())
        self.names = [_wrapped(name, COLUMN / 2 if self.sideways else room) for name in names]
        lines = max(map(_lines, self.names), default=1)
        # Series stand side by side at a name, but only if some name has several.
        self.is_shared = 0 < len(names) < sum(len(each.points) for each in chart.series)
        row = max(_LINE * lines + _PAD, 4 * len(chart.series) * self.is_shared)
        self.plot = max(_PLOT / 2, row * len(names)) if self.sideways else _PLOT
        self.title = _wrapped(chart.title, COLUMN * 0.85)
        self.above = _PAD + bool(self.title) * (_LINE * _lines(self.title) + 2 * _PAD)
        self.below = 2 * _PAD + _LINE * (1 if self.sideways else lines)
        self.below += 14 * bool(self.sideways or chart.x_label)
        self.legends = [_Legend(*each) for each in self._legends() if each[0]]
        self.height = self.above + self.plot + self.below + sum(x.height for x in self.legends)

    def draw(self, figure: Figure, left: float, top: float) -> None:
        width, height = figure.get_size_inches() * 72
        bottom = top - self.above - self.plot
        axes = figure.add_axes((0, bottom / height, 1, self.plot / height))
        self._plot(axes)
        ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
        margin = 2 * _PAD + max(map(_width, ticks), default=0) + 14 * bool(axes.get_ylabel())
        across = (left + margin) / width, (COLUMN - margin - 2 * _PAD) / width
        axes.set_position((across[0], bottom / height, across[1], self.plot / height))
        middle = (left + COLUMN / 2) / width
        figure.text(middle, (top - _PAD) / height, self.title, ha="center", va="top", size=8)
        bottom -= self.below
        for legend in self.legends:
            anchor = middle, bottom / height
            figure.legend(**legend.options, loc="upper center", bbox_to_anchor=anchor)
            bottom -= legend.height

    def _legends(self) -> list[tuple[dict[str, Line2D], str]]:
        chart, lines, marks = self.chart, {}, {}
        for series in (each for each in chart.series if each.name and each.points):
            lines[series.name] = Line2D([], [], **self._look(series))
        if chart.baseline:
            marks[chart.baseline[0]] = Line2D([], [], **_BASELINE)
        if chart.ring and any(point.ringed for each in chart.series for point in each.points):
            marks[chart.ring] = Line2D([], [], linestyle="", **_RING)
        if chart.bars and any(map(self._spans, chart.series)):
            marks[chart.bars] = Line2D([], [], linestyle="", marker="|", markersize=7, color=_INK)
        return [(lines, chart.note), (marks, "" if lines else chart.note)]

    def _look(self, series: Series) -> dict[str, Any]:
        colour, marker, dashes = self.chart.styles[series.name]
        is_joined = not self.are_names and len(series.points) > 1
        has_markers = series.markers or not is_joined
        return {"color": colour, "marker": marker * has_markers, "linestyle": dashes * is_joined}

    def _plot(self, axes: Axes) -> None:
        chart, count = self.chart, len(self.chart.series)
        places: dict[Any, Any] = {x: i if self.are_names else x for i, x in enumerate(self.xs)}
        for index, series in enumerate(chart.series):
            shift = 0.6 * ((index + 0.5) / count - 0.5) * self.is_shared
            points = [point._replace(x=places[point.x] + shift) for point in series.points]
            self._plot_series(axes, series._replace(points=sorted(points, key=lambda p: p.x)))
        if chart.baseline:
            (axes.axvline if self.sideways else axes.axhline)(chart.baseline[1], **_BASELINE)
        x_axis, y_axis = self._turned(axes.xaxis, axes.yaxis)
        if self.are_names:
            x_axis.set_ticks(range(len(places)), self.names)
            x_axis.grid(False)
            limits = self._turned(-0.5, len(places) - 0.5)
            (axes.set_ylim if self.sideways else axes.set_xlim)(*limits)
        elif places:
            _scale(axes, sorted(places.values()), chart.logarithmic)
        if chart.logarithmic_y:
            axes.set_yscale("log")
            _log_ticks(y_axis)
        else:
            y_axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
        rooms = self._turned(COLUMN * (0.35 if self.sideways else 0.7), self.plot * 0.9)
        x_axis.set_label_text(_wrapped(chart.x_label, rooms[0], 1))
        y_axis.set_label_text(_wrapped(chart.y_label, rooms[1], 1))

    def _plot_series(self, axes: Axes, series: Series) -> None:
        chart, points, look = self.chart, series.points, self._look(series)
        colour, links = look["color"], list(map(chart.link, points))
        place = self._turned([point.x for point in points], [point.y for point in points])
        if look["linestyle"]:
            line: Any = look | {"marker": "", "url": None if series.markers else links[0]}
            axes.plot(*place, **line)
        if look["marker"]:
            axes.scatter(*place, color=colour, marker=look["marker"], zorder=3, urls=links)
        for point in (point for point in points if point.ringed):
            axes.plot(*self._turned(point.x, point.y), **_RING)
        spans: Any = list(zip(*self._spans(series), strict=True))
        if spans and not series.markers:
            band: Any = {"color": colour, "alpha": 0.12, "linewidth": 0, "urls": links[:1]}
            axes.fill_between(*spans, **band)
        elif spans:
            bars = axes.hlines if self.sideways else axes.vlines
            bars(*spans, color=colour, linewidth=0.8)

    def _spans(self, series: Series) -> list[Any]:
        shows_all = self.chart.all_intervals or self.are_names or len(self.chart.series) == 1
        return [(p.x, *p.interval) for p in series.points if p.interval and (shows_all or p.ringed)]

    def _turned(self, x: Any, y: Any) -> tuple[Any, Any]:
        return (y, x) if self.sideways else (x, y)


class _Legend:
    """In as many columns as fit."""

    def __init__(self, entries: dict[str, Line2D], note: str) -> None:
        labels = [_wrapped(name, COLUMN - _HANDLE - _PAD) for name in entries]
        widths = [_HANDLE + _width(label) for label in labels]
        for count in range(min(len(labels), 5), 0, -1):
            columns = np.array_split(np.arange(len(labels)), count)  # as matplotlib fills them
            if sum(max(widths[index] for index in column) for column in columns) <= COLUMN:
                break
        tallest = max(sum(_lines(labels[index]) for index in column) for column in columns)
        self.height = (_LINE + 0.5) * (tallest + bool(note)) + 2
        self.options: Any = {"handles": list(entries.values()), "labels": labels}
        self.options |= {"ncols": count, "title": note or None}


def _scale(axes: Axes, xs: Sequence[float], logarithmic: bool | None) -> None:
    if xs[0] > 0 and (xs[-1] >= 10 * xs[0] if logarithmic is None else logarithmic):
        axes.set_xscale("log")
        _log_ticks(axes.xaxis)
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    places = axes.xaxis.get_transform().transform(np.array(xs, float))
    room = np.diff(places) / (np.ptp(places) or 1) * (COLUMN - 60)
    are_chosen = len(xs) <= 8 and all(float(f"{x:.3g}") == x for x in xs)
    if are_chosen and all(room > [_width(f"{x:,g}") + 2 for x in xs[1:]]):
        axes.set_xticks(xs)
    axes.xaxis.set_major_formatter("{x:,g}")


def _log_ticks(axis: Axis) -> None:
    low, high = axis.get_data_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter("{x:,g}")


def _width(text: str) -> float:
    font = FontProperties(size=_FONT)
    sizes = (text_to_path.get_text_width_height_descent(x, font, False) for x in text.split("\n"))
    return max(size[0] for size in sizes)


def _wrapped(text: str, room: float, most_lines: int = 4) -> str:
    text = printable(text)[:400]
    if not text or _width(text) <= room:
        return text
    for letters in range(min(len(text), int(room / 3)), 0, -1):
        lines = textwrap.wrap(text, letters, break_on_hyphens=False)
        shown = "\n".join(lines[:most_lines]) + "…" * (len(lines) > most_lines)
        if _width(shown) <= room:
            break
    return shown


def _lines(text: str) -> int:
    return text.count("\n") + 1
