"""A source of several columns, such as a lemma and its tags, is one text with tabs between them."""

import re
from collections.abc import Sequence

from jaxgen.errors import InputError

Fields = str | Sequence[str] | None
"""The column that holds the sources, or several."""

_TAG = re.compile(r"[^;|,\s\ufeff]+")


class Columns(str):
    """A text whose tabs separate columns. In a plain `str`, a tab may be part of the text."""


def join_columns(cells: Sequence[str]) -> str:
    """One cell is a source as it stands. Among several, a cell's own tab becomes a space."""
    if len(cells) == 1:
        return cells[0]
    return Columns("\t".join(cell.replace("\t", " ") for cell in cells))


def split_columns(source: str, count: int) -> list[str]:
    """Exactly `count` cells."""
    cells = source.split("\t", count - 1)
    return cells + [""] * (count - len(cells))


def count_columns(source: str) -> int:
    return source.count("\t") + 1 if isinstance(source, Columns) else 1


def check_columns(source: str, expected: int, place: str) -> None:
    """Where several columns are expected, a plain line with tabs has them too."""
    found = count_columns(Columns(source) if expected > 1 else source)
    if found != expected and source.strip():
        remedy = (
            "Choose them all, in the order of training, or give them as a tuple or between tabs."
            if expected > 1
            else "Choose that one."
        )
        raise InputError(
            f"{place}: the source {source[:60]!r} has {found} column{'s' * (found > 1)}, "
            f"but the model reads {expected}. {remedy}"
        )


def split_tags(cell: str) -> list[str]:
    """
    >>> split_tags("N;IN+ESS;PL"), split_tags("Case=Nom|Number=Sing")
    (['N', 'IN+ESS', 'PL'], ['Case=Nom', 'Number=Sing'])
    """
    return _TAG.findall(cell)
