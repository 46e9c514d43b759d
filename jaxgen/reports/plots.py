"""Line charts from rows of results, as SVG for a page or as an image file."""

import io
import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxgen.reports.table import Column, ResultTable, printable

COLOURS = (
    "#2563eb", "#ea580c", "#059669", "#db2777", "#7c3aed",
    "#0891b2", "#ca8a04", "#dc2626", "#65a30d", "#475569",
)  # fmt: skip
_MARKERS = "osD^v<>PXh"
_SIZE = 5.4, 3.3
_LONGEST_NAME = 40
_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#cbd5e1",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#eef2f6",
    "legend.fontsize": 8,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "jaxgen",
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": "#475569",
    "ytick.color": "#475569",
}


class Point(NamedTuple):
    x: float | str
    y: float
    interval: tuple[float, float] | None = None
    row: int | None = None
    """In a page, the point links to this row of the table."""
    ringed: bool = False


class Series(NamedTuple):
    name: str
    points: Sequence[Point]
    markers: bool = True
    """Turn off for a dense line, such as a learning curve."""


@dataclass(frozen=True)
class Chart:
    """Numbers on the x axis are joined by lines, and text is not. A wide range is logarithmic."""

    x_label: str
    y_label: str
    series: Sequence[Series]
    title: str = ""
    note: str = ""
    logarithmic: bool | None = None
    all_intervals: bool = False
    """Otherwise, where lines would overlap, the ringed point's interval stands for them all."""

    def svg(self) -> str:
        """An element to place in a page. Its text is escaped."""
        out = io.StringIO()
        with _styled():
            figure = Figure(_SIZE)
            figure.subplots_adjust(left=0.12, right=0.97, bottom=0.15, top=0.96)
            self._draw(figure.subplots())
            nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(out, format="svg", metadata=nothing)
        return out.getvalue()[out.getvalue().index("<svg") :]

    @property
    def legend(self) -> list[tuple[str, str]]:
        """Each line's name and colour. A page shows them as text, which wraps."""
        names = (printable(series.name) for series in self.series)
        return list(zip(names, itertools.cycle(COLOURS)))

    def _draw(self, axes: Axes) -> None:
        xs = list(dict.fromkeys(point.x for series in self.series for point in series.points))
        are_names = any(isinstance(x, str) for x in xs)
        places: dict[Any, Any] = {x: index if are_names else x for index, x in enumerate(xs)}
        for index, series in enumerate(self.series):
            shift = 0.5 * ((index + 0.5) / len(self.series) - 0.5) if are_names else 0
            points = [point._replace(x=places[point.x] + shift) for point in series.points]
            bands = self.all_intervals or are_names or len(self.series) == 1
            _draw_series(axes, series._replace(points=points), index, not are_names, bands)
        if are_names:
            names = [_short(str(x), 72 // len(xs) if len(xs) <= 6 else 12) for x in xs]
            axes.set_xticks(range(len(xs)), names, rotation=0 if len(xs) <= 6 else 25)
            axes.set_xlim(-0.5, len(xs) - 0.5)
        elif xs:
            _scale(axes, sorted(places.values()), self.logarithmic)
        axes.set_xlabel(_short(self.x_label))
        axes.set_ylabel(_short(self.y_label))
        axes.set_title(printable(self.title), loc="left")


def series_of(table: ResultTable, x: str, y: str, by: Sequence[str] = ()) -> list[Series]:
    """A series for each group of rows that agree in `by`. Rows that lack x or y are left out."""
    groups = defaultdict(list)
    for index, row in enumerate(table.rows):
        if row.get(x) is not None and row.get(y) is not None:
            interval = Column(y, y).interval(row)
            pairs = [(key, row[key]) for key in by if row.get(key) is not None]
            name = " ".join(str(v) if k in ("decoder", "name") else f"{k}={v}" for k, v in pairs)
            groups[name].append(Point(row[x], row[y], interval, index, index == table.best))
    return [Series(name, points) for name, points in groups.items()]


def save_charts(charts: Sequence[Chart], path: str | Path, columns: int = 2) -> None:
    """One image, in the format that the file's name asks for."""
    columns = min(columns, len(charts))
    rows = math.ceil(len(charts) / columns)
    with _styled():
        figure = Figure((_SIZE[0] * columns, (_SIZE[1] + 0.5) * rows), layout="constrained")
        for place, chart in enumerate(charts, 1):
            axes = figure.add_subplot(rows, columns, place)
            chart._draw(axes)
            if any(series.name for series in chart.series):
                axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3)
        figure.savefig(path, dpi=110)


def _draw_series(axes: Axes, series: Series, index: int, joined: bool, bands: bool) -> None:
    colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
    points = sorted(series.points, key=lambda point: point.x)
    xs, ys = [point.x for point in points], [point.y for point in points]
    style: Any = {"color": colour, "label": _short(series.name)}
    if joined:
        axes.plot(xs, ys, linewidth=1.4, **style | ({"label": None} if series.markers else {}))
    if series.markers:
        links = [None if point.row is None else f"#row-{point.row}" for point in points]
        axes.scatter(xs, ys, s=24, marker=marker, zorder=3, urls=links, **style)
    for point in points:
        if point.ringed:
            axes.scatter(point.x, point.y, s=150, facecolors="none", edgecolors="#0f172a")
    spans: Any = [(p.x, *p.interval) for p in points if p.interval and (bands or p.ringed)]
    at, lows, highs = ([span[part] for span in spans] for part in range(3))
    if joined and len(spans) > 1:
        axes.fill_between(at, lows, highs, color=colour, alpha=0.1, linewidth=0)
    elif spans:
        axes.vlines(at, lows, highs, color=colour, alpha=0.4, linewidth=1.4)


def _scale(axes: Axes, xs: Sequence[float], logarithmic: bool | None) -> None:
    if xs[0] > 0 and (xs[-1] >= 10 * xs[0] if logarithmic is None else logarithmic):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(ticker.NullLocator())
        axes.xaxis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5) if xs[-1] < 500 * xs[0] else (1,))
        )
    if len(xs) <= 8 and all(round(x, 3) == x for x in xs):  # Values that someone chose.
        axes.set_xticks(xs)
    axes.xaxis.set_major_formatter("{x:,g}")


def _short(text: str, most: int = _LONGEST_NAME) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # In a page it is the browser that draws the text, with its own fonts.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield
