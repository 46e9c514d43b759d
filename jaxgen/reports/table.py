"""A table of results, as CSV, LaTeX, Markdown, HTML or text. Users' text stays text in each."""

import csv
import html
import io
import math
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from rich.cells import cell_len

from jaxgen.data.output import open_output
from jaxgen.errors import InputError, unknown_name

Row = dict[str, Any]

_TITLES = {"chrf": "chrF", "bertscore": "BERTScore", "classroom-bleu": "classroom BLEU"}
_TITLES |= {"self-bleu": "self-BLEU", "chrf++": "chrF++"}
_TITLES |= {name: name.upper() for name in ("bleu", "ter", "wer", "cer", "ser")}
_TITLES |= {f"rouge{kind}": f"ROUGE-{kind}" for kind in ("1", "2", "L", "Lsum")}
_MARKDOWN = str.maketrans({character: f"\\{character}" for character in "\\`*<[|"})


@dataclass(frozen=True)
class Column:
    """How to show one key of the rows. With no `format`, it is a column that names the row.

    A row's `KEY_std` is shown as `mean ± deviation`, or else its `KEY_low` and `KEY_high` as an
    interval.
    """

    key: str
    heading: str
    format: str | None = None
    meaning: str = ""
    significant_below: float = -math.inf
    """For a column of p-values."""
    detail: bool = False
    """LaTeX leaves it out, unless it is asked for."""

    def value(self, row: Row) -> str:
        value = row.get(self.key)
        text = "" if value is None else printable(format(value, self.format or ""))
        return "<0.001" if text == "0.000" and self.significant_below >= 0 else text

    def deviation(self, row: Row) -> float | None:
        return row.get(f"{self.key}_std")

    def interval(self, row: Row) -> tuple[float, float] | None:
        if (deviation := self.deviation(row)) is not None:
            return row[self.key] - deviation, row[self.key] + deviation
        low, high = row.get(f"{self.key}_low"), row.get(f"{self.key}_high")
        return None if low is None or high is None else (low, high)

    def interval_text(self, row: Row) -> str:
        if (deviation := self.deviation(row)) is not None:
            return f"± {deviation:{self.format or ''}}"
        interval = self.interval(row)
        return "({:{f}}, {:{f}})".format(*interval, f=self.format or "") if interval else ""

    def text(self, row: Row) -> str:
        return f"{self.value(row)} {self.interval_text(row)}".rstrip()


@dataclass(frozen=True, repr=False)
class ResultTable:
    """`csv` and `to_pandas` give every key of the rows; the other forms show `columns`."""

    columns: Sequence[Column]
    rows: Sequence[Row]
    best: int | None = None

    def select(self, keys: Sequence[str]) -> Self:
        """With these columns, after those that name the rows unless `keys` has one of them."""
        known = {column.key: column for column in self.columns}
        chosen = [known[key] for key in column_keys(keys, known)]
        names = [column for column in self.columns if column.heading and not column.format]
        return replace(self, columns=chosen if set(chosen) & set(names) else names + chosen)

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ModuleNotFoundError:
            raise InputError("A data frame needs pandas: pip install pandas") from None
        return pandas.DataFrame(self.rows)

    def csv(self) -> str:
        keys = list(dict.fromkeys(key for row in self.rows for key in row))
        out = io.StringIO()
        writer = csv.writer(out)
        writer.writerow(map(_for_spreadsheets, keys))
        writer.writerows([_for_spreadsheets(row.get(key)) for key in keys] for row in self.rows)
        return out.getvalue()

    def latex(self, columns: Sequence[str] = ()) -> str:
        """For the booktabs package. By default with the main columns, as far as they fit a page."""
        from jaxgen.reports.latex import tabular

        return tabular(self, columns)

    def markdown(self) -> str:
        columns = [[text.translate(_MARKDOWN) for text in self._texts(c)] for c in self.columns]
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
        """A row in a few words, such as `width 5, alpha 1`."""
        named = (column for column in self.columns if not column.format)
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

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        """For notebooks, whose own style it takes. The classes keep MathJax off users' text."""

        def line(texts: Sequence[str], tag: str, is_best: bool = False) -> str:
            cells = (
                f'<{tag} style="text-align: {"right" if column.format else "left"}; '
                f'white-space: nowrap">{html.escape(text)}</{tag}>'
                for column, text in zip(self.columns, texts, strict=True)
            )
            start = '<tr style="font-weight: bold">' if is_best else "<tr>"
            return f"{start}{''.join(cells)}</tr>"

        head, *body = zip(*map(self._texts, self.columns), strict=True)
        rows = "".join(line(texts, "td", index == self.best) for index, texts in enumerate(body))
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead>{line(head, 'th')}</thead><tbody>{rows}</tbody></table>"
        )

    def _texts(self, column: Column) -> list[str]:
        return [printable(column.heading), *map(column.text, self.rows)]

    def _aligned(self, column: Column) -> list[str]:
        return aligned(self._texts(column), to_right=bool(column.format))


def aligned(texts: Sequence[str], to_right: bool) -> list[str]:
    """The texts, padded to one width on a terminal."""
    width = max(map(cell_len, texts))
    pairs = ((" " * (width - cell_len(text)), text) for text in texts)
    return [pad + text if to_right else text + pad for pad, text in pairs]


def column_keys(keys: Sequence[str], known: Collection[str]) -> Sequence[str]:
    """The keys, if all are known. They may also be one text, with commas between them."""
    for key in (keys := keys.replace(",", " ").split() if isinstance(keys, str) else keys):
        if key not in known:
            raise unknown_name("column", key, known)
    return keys


def details(*columns: Column) -> tuple[Column, ...]:
    return tuple(replace(column, detail=True) for column in columns)


def metric_title(name: str) -> str:
    if name.startswith("oracle-"):
        return f"oracle {metric_title(name.removeprefix('oracle-'))}"
    return _TITLES.get(name, name)


def show(text: Callable[[float], str]) -> None:
    """Prints a table's `text`, at the terminal's width if there is one."""
    with open_output(None) as out:
        print(text(shutil.get_terminal_size().columns if out.isatty() else math.inf), file=out)


def printable(text: str) -> str:
    """The text with line breaks, terminal codes and the like spelt out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _for_spreadsheets(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
    return f"'{value}" if is_formula else value
