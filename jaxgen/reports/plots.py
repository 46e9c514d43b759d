"""Charts of results: what each shows, and in which colours. `drawing` draws them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from jaxgen.reports.table import Column, ResultTable, Row

COLOURS = (
    "#2563eb", "#ea580c", "#059669", "#db2777", "#7c3aed",
    "#0891b2", "#ca8a04", "#991b1b", "#65a30d", "#1e293b",
)  # fmt: skip
MARKERS = "osD^vPXh<>*"  # One more than the colours, so that pairs of them seldom repeat.
DEVIATION = "±1 SD over seeds"


class Style(NamedTuple):
    colour: str = "#64748b"
    marker: str = "o"
    dashes: str = "-"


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
    """Turn off for a dense line, such as a learning curve. It links to its first point's row."""


@dataclass(frozen=True)
class Chart:
    """Numbers on the x axis are joined by lines, and text is not. A wide range is logarithmic."""

    x_label: str
    y_label: str
    series: Sequence[Series]
    title: str = ""
    note: str = ""
    """Heads the legend."""
    logarithmic: bool | None = None
    all_intervals: bool = False
    """Otherwise, where lines would overlap, the ringed point's interval stands for them all."""
    baseline: tuple[str, float] | None = None
    """The name and the height of a dashed line."""
    ring: str = ""
    """What the legend calls the ringed point."""
    bars: str = ""
    """What the legend calls the intervals."""
    styles: Mapping[str, Style] = field(default_factory=dict)
    """By a series' name. `styled` gives the others theirs."""
    logarithmic_y: bool = False
    row_ids: str = "row"
    """What the ids of the rows that it links to start with."""
    name: str = ""
    """Of its files. By default it is made of the labels."""

    def link(self, point: Point) -> str | None:
        return None if point.row is None else f"#{self.row_ids}-{point.row}"


def series_of(table: ResultTable, x: str, y: str, by: Sequence[str] = ()) -> list[Series]:
    """A series for each group of rows that agree in `by`. Rows that lack x or y are left out.

    If any row has a deviation over seeds, then intervals of other kinds are left out too.
    """
    column, groups = Column(y, y), defaultdict(list)
    has_seeds = has_deviations(table, y)
    for index, row in enumerate(table.rows):
        if row.get(x) is not None and row.get(y) is not None:
            interval = None if has_seeds and column.deviation(row) is None else column.interval(row)
            point = Point(row[x], row[y], interval, index, index == table.best)
            groups[describe(row, by)].append(point)
    return [Series(name, points) for name, points in groups.items()]


def has_deviations(table: ResultTable, key: str) -> bool:
    return any(Column(key, key).deviation(row) is not None for row in table.rows)


def describe(row: Row, keys: Sequence[str]) -> str:
    """Such as `beam width=5`, or `top_p=default` for a row that sets none of the keys."""
    pairs: list[tuple[str, Any]] = [(key, row[key]) for key in keys if row.get(key) is not None]
    return " ".join(
        str(value) if key in ("run", "model.kind", "decoder", "name") else f"{key}={value}"
        for key, value in pairs or [(key, "default") for key in keys]
    )


def style_of(index: int) -> Style:
    return Style(COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)])


def styled(charts: Iterable[Chart]) -> list[Chart]:
    """The charts, with one style for each name in all of them."""
    charts = list(charts)
    styles = {name: own for chart in charts for name, own in chart.styles.items()}
    names = [dict.fromkeys(each.name for each in chart.series if each.name) for chart in charts]
    for name in (name for own in names for name in own if name not in styles):
        beside = {styles[x].colour for own in names if name in own for x in own if x in styles}
        uses = Counter(style.colour for style in styles.values())
        colour = min(COLOURS, key=lambda colour: (colour in beside, uses[colour]))
        styles[name] = Style(colour, style_of(len(styles)).marker)
    styles.setdefault("", Style() if styles else style_of(0))
    return [replace(chart, styles=styles) for chart in charts]


def save_charts(charts: Sequence[Chart], path: str | Path, columns: int = 2) -> None:
    """One image, in the format that the file's name asks for. A chart is a paper's column wide."""
    from jaxgen.reports.drawing import drawn  # Only now is matplotlib needed.

    with drawn(styled(charts), min(columns, len(charts))) as figure:
        figure.savefig(path, dpi=240)
