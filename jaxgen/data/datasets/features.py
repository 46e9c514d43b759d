"""TFDS's nested features as text."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def text_fields(info: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """The features that hold any text. A nested one is `outer.inner`."""
    for key, inner in info.items():
        if not isinstance(inner, dict):
            if np.dtype(inner.np_dtype).kind in "OUS":
                yield prefix + key
        elif nested := list(text_fields(inner, f"{prefix}{key}.")):
            yield from (prefix + key, *nested)


def as_text(value: Any) -> str:
    """A whole feature as one text. A record is written as E2E's original files write it.

    >>> as_text({"table": {"column_header": ["name", "food"], "content": [b"Zizzi", b"Thai"]}})
    'name[Zizzi], food[Thai]'
    """
    if isinstance(value, dict) and {"column_header", "content"} <= value.keys():
        cells = zip(value["column_header"], value["content"], strict=True)
        return ", ".join(f"{as_text(header)}[{as_text(cell)}]" for header, cell in cells)
    if isinstance(value, dict):
        return ", ".join(
            as_text(inner) if isinstance(inner, dict) else f"{key}[{as_text(inner)}]"
            for key, inner in sorted(value.items())
        )
    if _is_list(value):
        return " | ".join(map(as_text, value))
    return value.decode() if isinstance(value, bytes) else str(value)


def as_references(value: Any) -> list[str]:
    """A list's items are several references."""
    return list(map(as_text, value if _is_list(value) else [value]))


def _is_list(value: Any) -> bool:
    return isinstance(value, list) or getattr(value, "ndim", 0) > 0
