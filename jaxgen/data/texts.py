"""Texts that come from Python, made like those that `read_lines` gives."""

import os
import reprlib
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from jaxgen.errors import InputError


def clean_text(text: object, name: str) -> str:
    """The text in NFC, without a byte order mark before it or line ends after it."""
    if not isinstance(text, str):
        raise InputError(f"Expected text as {name}, not {reprlib.repr(text)}. Give a str.")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InputError(f"There are bytes that are not UTF-8 in {name}.") from None
        text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    return text.rstrip("\r\n")


def clean_texts(texts: Iterable[str], name: str) -> Iterator[str]:
    """`clean_text` of each, as they arrive. `name` is the argument's, such as `sources`."""
    return (clean_text(text, f"{name}[{place}]") for place, text in enumerate(items(texts, name)))


def items(values: Any, name: str) -> Iterator[Any]:
    """Refuses what would give characters or column names in place of a list's items."""
    is_table = hasattr(values, "columns")
    if is_table or isinstance(values, str | bytes) or not isinstance(values, Iterable):
        given = "one string" if isinstance(values, str) else f"a {type(values).__name__}"
        raise InputError(f"Give {name} as a list of lines, not {given}: ['like this'].")
    return iter(values)


def one_or_many(values: Any) -> list[Any]:
    """For names, columns and paths, where a single one may stand for a list of it."""
    return [values] if isinstance(values, str | int | os.PathLike) else list(values)
