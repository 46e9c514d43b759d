"""A table of results, as CSV, LaTeX, Markdown or plain text. Users' text stays text in each."""

import csv
import io
import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from jaxgen.data.output import open_output

Row = dict[str, Any]

_TITLES = {"chrf": "chrF", "bertscore": "BERTScore", "classroom-bleu": "classroom BLEU"}
_TITLES |= {name: name.upper() for name in ("bleu", "ter", "wer", "ser")}
_TITLES |= {f"rouge{kind}": f"ROUGE-{kind}" for kind in ("1", "2", "L", "Lsum")}
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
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
_MARKDOWN = {character: f"\\{character}" for character in "\\`*<[|"}


@dataclass(frozen=True)
class Column:
    """How to show one key of the rows. With no `format`, it is a column that names the row.

    If the rows also hold `KEY_low` and `KEY_high`, they are shown as its interval.
    """

    key: str
    heading: str
    format: str | None = None
    meaning: str = ""
    significant_below: float = -math.inf

    def value(self, row: Row) -> str:
        value = row.get(self.key)
        return "" if value is None else printable(format(value, self.format or ""))

    def interval(self, row: Row) -> tuple[float, float] | None:
        low, high = row.get(f"{self.key}_low"), row.get(f"{self.key}_high")
        return None if low is None or high is None else (low, high)

    def interval_text(self, row: Row) -> str:
        interval = self.interval(row)
        return "({:{f}}, {:{f}})".format(*interval, f=self.format or "") if interval else ""

    def text(self, row: Row) -> str:
        return f"{self.value(row)} {self.interval_text(row)}".rstrip()


@dataclass(frozen=True)
class ResultTable:
    """`csv` gives every key of the rows; the other forms show `columns`, and stress `best`."""

    columns: Sequence[Column]
    rows: Sequence[Row]
    best: int | None = None

    def csv(self) -> str:
        keys = list(dict.fromkeys(key for row in self.rows for key in row))
        out = io.StringIO()
        writer = csv.writer(out)
        writer.writerow(map(_for_spreadsheets, keys))
        writer.writerows([_for_spreadsheets(row.get(key)) for key in keys] for row in self.rows)
        return out.getvalue()

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""

        def cell(column: Column, row: Row, bold: bool) -> str:
            value, interval = _escape(column.value(row), _LATEX), column.interval_text(row)
            if column.format and value.startswith("-"):
                value = f"$-${value[1:]}"
            if bold and interval:
                value = rf"\textbf{{{value}}}"
            return rf"{value} {{\scriptsize {interval}}}" if interval else value

        alignment = "".join("r" if column.format else "l" for column in self.columns)
        lines = [[_escape(printable(column.heading), _LATEX) for column in self.columns]]
        for index, row in enumerate(self.rows):
            lines.append([cell(column, row, index == self.best) for column in self.columns])
        head, *body = (" & ".join(cells) + r" \\" for cells in lines)
        start = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{alignment}}}"]
        end = [r"\bottomrule", r"\end{tabular}", ""]
        return "\n".join([*start, r"\toprule", head, r"\midrule", *body, *end])

    def markdown(self) -> str:
        columns = [[_escape(text, _MARKDOWN) for text in self._texts(c)] for c in self.columns]
        head, *body = zip(*columns, strict=True)
        rule = ["--:" if column.format else ":--" for column in self.columns]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *body))

    def text(self, width: float = math.inf) -> str:
        """Aligned columns. Those that do not fit in `width` go on below, in further blocks."""
        names = [self._aligned(column) for column in self.columns if not column.format]
        blocks = [list(names)]
        for cells in (self._aligned(column) for column in self.columns if column.format):
            needed = sum(cell_len(each[0]) + 2 for each in (*blocks[-1], cells)) - 2
            if needed > width and len(blocks[-1]) > len(names):
                blocks.append(list(names))
            blocks[-1].append(cells)
        return "\n\n".join(
            "\n".join("  ".join(line).rstrip() for line in zip(*block, strict=True))
            for block in blocks
        )

    def name(self, index: int) -> str:
        """A row in a few words, such as `width 5, alpha 1, BLEU 38.20`."""
        first_figure = [column for column in self.columns if column.interval(self.rows[index])][:1]
        named = [column for column in self.columns if not column.format] + first_figure
        pairs = ((column.heading, column.value(self.rows[index])) for column in named)
        return ", ".join(
            f"{printable(heading)} {value}".strip() for heading, value in pairs if value
        )

    def drawn_intervals(self) -> dict[tuple[int, str], list[float]]:
        """By row and key, the first column's intervals and values, on a scale of 0 to 100."""
        for column in self.columns:
            spans = {
                (index, column.key): (interval[0], row[column.key], interval[1])
                for index, row in enumerate(self.rows)
                if (interval := column.interval(row))
            }
            if spans:
                low, high = min(map(min, spans.values())), max(map(max, spans.values()))
                scale = 100 / (high - low or 1)
                return {at: [round((x - low) * scale) for x in xs] for at, xs in spans.items()}
        return {}

    def __str__(self) -> str:
        return self.text()

    def _texts(self, column: Column) -> list[str]:
        return [printable(column.heading), *map(column.text, self.rows)]

    def _aligned(self, column: Column) -> list[str]:
        texts = self._texts(column)
        width = max(map(cell_len, texts))
        pads = (" " * (width - cell_len(text)) for text in texts)
        pairs = zip(pads, texts, strict=True)
        return [pad + text if column.format else text + pad for pad, text in pairs]


def metric_title(name: str) -> str:
    return _TITLES.get(name, name)


def show(text: Callable[[float], str]) -> None:
    """Prints a table's `text`, at the terminal's width if there is one."""
    with open_output(None) as out:
        print(text(shutil.get_terminal_size().columns if out.isatty() else math.inf), file=out)


def printable(text: str) -> str:
    """The text with line breaks, terminal codes and the like spelt out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _escape(text: str, escapes: dict[str, str]) -> str:
    return text.translate(str.maketrans(escapes))


def _for_spreadsheets(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
    return f"'{value}" if is_formula else value
