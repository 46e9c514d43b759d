"""Texts that come from Python, made like those that `read_lines` gives."""

import io
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

from jaxgen.data.lines import compose
from jaxgen.data.sources import Columns, join_columns
from jaxgen.errors import InputError

Source = str | Sequence[str]
"""A text, or the texts of several columns."""


def check_text(text: object, name: str) -> str:
    """The text untouched, if it is text."""
    if not isinstance(text, str):
        raise InputError(f"Expected text as {name}, not {reprlib.repr(text)}. Give a str.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"There are bytes that are not UTF-8 in {name}.") from None
    return text


def check_texts(texts: Iterable[str], name: str) -> Iterator[str]:
    """`check_text` of each, as they arrive. `name` is the argument's, such as `sources`."""
    return (check_text(text, f"{name}[{place}]") for place, text in enumerate(_texts(texts, name)))


def check_source(source: object, name: str) -> str:
    """`check_text`, where a tuple or a list is one source of several columns."""
    if isinstance(source, list | tuple) and source:
        return join_columns([check_text(cell, f"{name}[{n}]") for n, cell in enumerate(source)])
    return check_text(source, name)


def check_sources(sources: Iterable[Source], name: str) -> Iterator[str]:
    return (
        one if isinstance(one, str) and one.isprintable() else check_source(one, f"{name}[{n}]")
        for n, one in enumerate(_texts(sources, name))
    )


def clean_text(text: object, name: str, *, nfc: bool = True) -> str:
    """The text without a byte order mark before it or line ends after it, as a file's line is."""
    line = check_text(text, name).removeprefix("\ufeff").rstrip("\r\n")
    return compose(line) if nfc else line


def clean_texts(texts: Iterable[str], name: str, *, nfc: bool = True) -> Iterator[str]:
    return (clean_text(text, name, nfc=nfc) for text in check_texts(texts, name))


def check_pairs(pairs: Any, name: str) -> Iterator[tuple[str, str]]:
    """From pairs, or a data frame of two columns. A list of targets gives a pair for each."""
    rows = pairs.itertuples(index=False) if hasattr(pairs, "itertuples") else pairs
    for place, pair in enumerate(items(rows, name)):
        if isinstance(pair, Mapping) and {"source", "target"} <= pair.keys():
            pair = pair["source"], pair["target"]
        if isinstance(pair, str | Mapping) or not isinstance(pair, Sized) or len(pair) != 2:
            raise InputError(
                f"{name}[{place}] is {reprlib.repr(pair)}, and not a source with its target. "
                "Give pairs as zip(sources, targets) does."
            )
        source, targets = tuple(pair)  # type: ignore[arg-type, var-annotated]
        source = check_source(source, f"{name}[{place}][0]")
        source = source if isinstance(source, Columns) else clean_text(source, name, nfc=False)
        for target in targets if isinstance(targets, list | tuple) else [targets]:
            yield source, clean_text(target, f"{name}[{place}][1]", nfc=False)


def items(values: Any, name: str) -> Iterator[Any]:
    """Refuses what would give characters or column names in place of a list's items."""
    is_table = hasattr(values, "columns")
    if is_table or isinstance(values, str | bytes) or not isinstance(values, Iterable):
        given = "one string" if isinstance(values, str) else f"a {type(values).__name__}"
        raise InputError(f"Give {name} as a list of lines, not {given}: ['like this'].")
    return iter(values)


def _texts(values: Any, name: str) -> Iterator[Any]:
    """An open file's line ends are no part of its texts. In a list they may be meant."""
    if isinstance(values, io.TextIOBase):
        return (line.removeprefix("\ufeff").rstrip("\r\n") for line in values)
    return items(values, name)


def one_or_many(values: Any) -> list[Any]:
    """For names, columns and paths, where a single one may stand for a list of it."""
    return [values] if isinstance(values, str | int | os.PathLike) else list(values)
