"""The records of JSON Lines or of one JSON array, without holding the file in memory."""

import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from jaxgen.data.lines import MAX_LINE_CHARACTERS, split_lines
from jaxgen.errors import InputError

_OUTER_ARRAY = re.compile(r"\s*\[\s*[\[\]{]")
_INDENTED_RECORD = re.compile(r"\s*[\[{]\s*\n")
_DECODER = json.JSONDecoder(strict=False)  # A raw tab in a string is still text.


def read_json_records(chunks: Iterator[str], name: str) -> Iterator[tuple[int, Any]]:
    """Each record, an object or an array, with the line on which it starts."""
    start = "".join(itertools.islice(chunks, 2))
    chunks, is_array = itertools.chain([start], chunks), bool(_OUTER_ARRAY.match(start))
    if is_array or _INDENTED_RECORD.match(start):
        return _spanning_lines(chunks, name, is_array)
    return _one_a_line(chunks, name)


def _one_a_line(chunks: Iterator[str], name: str) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(split_lines(chunks, name), 1):
        if text.strip():
            try:
                record = _DECODER.decode(text)
            except (ValueError, RecursionError) as error:
                raise _invalid(name, line, error) from None
            yield line, record


def _spanning_lines(chunks: Iterator[str], name: str, is_array: bool) -> Iterator[tuple[int, Any]]:
    import json_stream  # Checking a config imports this module, and should not wait for it.

    line, unparsed = 1, 0
    unreadable: InputError | None = None

    def by_line() -> Iterator[str]:
        """The parser counts no lines, and would bury an error of ours in its own."""
        nonlocal line, unparsed, unreadable
        try:
            for piece in itertools.chain.from_iterable(map(io.StringIO, chunks)):
                if (unparsed := unparsed + len(piece)) > MAX_LINE_CHARACTERS:
                    raise _invalid(name, line, f"a record over {MAX_LINE_CHARACTERS:,} characters")
                yield piece
                line += piece.endswith("\n")
        except InputError as error:
            unreadable = error
            raise

    try:
        for value in json_stream.load_many(by_line(), buffering=1 << 16):
            for record in value if is_array else [value]:
                yield line, json_stream.to_standard_types(record)
                unparsed = 0
    except (ValueError, TypeError, OSError, RecursionError) as error:
        raise unreadable or _invalid(name, line, error) from None


def _invalid(name: str, line: int, error: Exception | str) -> InputError:
    cause = "nested too deeply" if isinstance(error, RecursionError) else error
    return InputError(
        f"{name}, line {line}: not valid JSON ({getattr(error, 'msg', cause)}). "
        "Give one object a line, or one array of objects."
    )
