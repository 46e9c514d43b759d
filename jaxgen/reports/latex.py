"""A table of results as LaTeX, ready for a paper."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from jaxgen.reports.table import Column, ResultTable, Row, printable

_LINE_POINTS = 420  # In smaller type, this still fits the 345 of LaTeX's plain article.
_LETTER_POINTS, _SMALL_LETTER_POINTS, _GAP_POINTS = 4.7, 3.9, 8
_PAGE_ROWS = 36
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's closing \\, these two would be read as its options.
        "[": "{[}",
        "*": "{*}",
    }
)
_NEEDS = r"% Needs \usepackage{booktabs}. With graphicx too, it shrinks to fit any line."
_START = r"{\small\setlength{\tabcolsep}{4pt}\def\results{%"
_END = r"""}\sbox0{\results}%
\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}%
\else\sbox0{\scriptsize\let\scriptsize\tiny\setlength{\tabcolsep}{2pt}\results}\fi\fi
\noindent\usebox0}%
"""


def tabular(table: ResultTable, keys: Sequence[str] = ()) -> str:
    """A table too long for a page comes in parts, between which a page may break."""
    scores = [column for column in table.columns if column.format and not column.detail]
    scores = [column for column in scores if any(map(column.interval, table.rows))] or scores
    bold = [column.key for column in scores[:1]]
    shown = table.select(keys) if keys else _fitted(table)
    columns = shown.columns
    alignment = "".join("r" if column.format else "l" for column in columns)
    head = " & ".join(_escape(column.heading) for column in columns)
    firsts = [columns[0].value(row) for row in shown.rows]
    is_grouped = len(list(itertools.groupby(firsts))) * 2 <= len(firsts)
    lines = [
        "\\addlinespace\n" * (is_grouped and index > 0 and firsts[index] != firsts[index - 1])
        + " & ".join(_cell(c, row, index == table.best and c.key in bold) for c in columns)
        + r" \\"
        for index, row in enumerate(shown.rows)
    ]
    start = [_START, rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", rf"{head} \\", r"\midrule"]
    end = [r"\bottomrule", r"\end{tabular}%", _END]
    parts = (
        "\n".join([*start, *lines[first : first + _PAGE_ROWS], *end])
        for first in range(0, len(lines) or 1, _PAGE_ROWS)
    )
    return f"{_NEEDS}\n" + "\\par\\medskip\n".join(parts)


def _fitted(table: ResultTable) -> ResultTable:
    """The rows' names, and as many of the main figures as fit beside them."""
    main = [column for column in table.columns if column.heading and not column.detail]
    rows = [dict(row) for row in table.rows]
    names = [column for column in main if not column.format]
    if names and names[0].key in ("run", "model.kind"):
        names[0] = replace(names[0], heading="model")
    if decoder := next((column for column in names if column.key == "decoder"), None):
        # Decoders take different keys, whose columns would be mostly blank.
        sparse = [c for c in names[names.index(decoder) :] if not all(map(c.value, rows))]
        names = [column for column in names if column not in sparse]
        for row in rows:
            own = (f"{c.heading}={c.value(row)}" for c in sparse if c.value(row))
            row["decoder"] = " ".join([row["decoder"], *own])
    figures = [column for column in main if column.format]
    room = _LINE_POINTS - sum(_width(column, rows) for column in names)
    widths = itertools.accumulate(_width(column, rows) for column in figures)
    count = max(1, sum(width <= room for width in widths))
    return replace(table, columns=names + figures[:count], rows=rows)


def _width(column: Column, rows: Sequence[Row]) -> float:
    cells = (
        _LETTER_POINTS * len(column.value(row))
        + _SMALL_LETTER_POINTS * len(column.interval_text(row))
        for row in rows
    )
    return _GAP_POINTS + max([_LETTER_POINTS * len(column.heading), *cells])


def _cell(column: Column, row: Row, bold: bool) -> str:
    value, interval = _escape(column.value(row)), _escape(column.interval_text(row))
    if column.format and value.startswith("-"):
        value = f"$-${value[1:]}"
    if bold and value:
        value = rf"\textbf{{{value}}}"
    interval = interval.replace("± ", r"$\pm$\,").replace("-", "$-$")
    return rf"{value} {{\scriptsize {interval}}}" if interval else value or "--"


def _escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)
