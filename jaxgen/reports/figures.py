"""Charts as the files of `figures/`, and as a page shows them."""

import base64
import io
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxgen.reports.drawing import drawn
from jaxgen.reports.plots import Chart, Point, styled

_TYPES = {"pdf": "application/pdf", "svg": "image/svg+xml"}
# With no date, the same results give the same files.
_METADATA = {"pdf": {"CreationDate": None}, "svg": dict.fromkeys(["Creator", "Date", "Type"])}


class Rendered(NamedTuple):
    files: dict[str, bytes]
    element: str
    """The SVG, with links to a table's rows. Its text is escaped."""
    tips: dict[str, str]
    """What each link's point measures."""

    @property
    def downloads(self) -> dict[str, str]:
        return {
            name: f"data:{_TYPES[name[-3:]]};base64,{base64.b64encode(content).decode()}"
            for name, content in self.files.items()
        }


def render(**sections: Sequence[Chart]) -> dict[str, list[Rendered]]:
    """Each section's figures. Across all, a name has one colour, and no two share a file."""
    charts = styled(chart for section in sections.values() for chart in section)
    figures = map(_render, charts, _file_names(charts))
    return {name: [next(figures) for _ in section] for name, section in sections.items()}


def files_of(sections: dict[str, list[Rendered]]) -> dict[str, bytes]:
    figures = (figure for section in sections.values() for figure in section)
    return {name: content for figure in figures for name, content in figure.files.items()}


def _render(chart: Chart, name: str) -> Rendered:
    saved = {kind: io.BytesIO() for kind in _TYPES}
    with drawn([chart]) as figure:
        for kind, out in saved.items():
            figure.savefig(out, format=kind, metadata=_METADATA[kind])
    svg = saved["svg"].getvalue().decode()
    unlinked = re.sub(r"</?a\b[^>]*>", "", svg)
    files = {f"{name}.pdf": saved["pdf"].getvalue(), f"{name}.svg": unlinked.encode()}
    points = (point for series in chart.series if series.markers for point in series.points)
    tips = {link: _tip(chart, point) for point in points if (link := chart.link(point))}
    return Rendered(files, svg[svg.index("<svg") :], tips)


def _tip(chart: Chart, point: Point) -> str:
    return f"{chart.y_label} {point.y:{'.2f' if abs(point.y) >= 1 else '.3g'}}"


def _file_names(charts: Iterable[Chart]) -> list[str]:
    """Such as `bleu-by-width`: safe in any file system, and in LaTeX."""
    names: list[str] = []
    for chart in charts:
        words = re.findall(
            "[a-z0-9]+", (chart.name or f"{chart.y_label} by {chart.x_label}").lower()
        )
        name = "-".join(words)[:100]
        names.append(f"{name}--{len(names)}" if name in names else name)
    return names
