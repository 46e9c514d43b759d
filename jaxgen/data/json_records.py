"""The records of JSON Lines or of one JSON array, without holding the file in memory."""

import json
import re
from collections.abc import Iterator
from typing import Any

from jaxgen.data.lines import MAX_LINE_CHARACTERS
from jaxgen.errors import InputError

_SPACE = re.compile(r"[\s\ufeff]*")
_OUTER_ARRAY = re.compile(r"\[\s*[\[\]{]")
_DECODER = json.JSONDecoder(strict=False)  # A raw tab in a string is still text.


def read_json_records(chunks: Iterator[str], name: str) -> Iterator[tuple[int, Any]]:
    """Each record, an object or an array, with the line on which it starts."""
    text = _Window(chunks, name)
    if text.peek() == "[" and text.starts_with(_OUTER_ARRAY):
        text.skip("[")
        while text.peek() != "]":
            yield text.record()
            if text.peek() != "]":
                text.skip(",")
        text.skip("]")
        if text.peek():
            raise text.error("more text follows the array")
    while text.peek():
        yield text.record()


class _Window:
    """The part of the text that has been read and not yet parsed."""

    def __init__(self, chunks: Iterator[str], name: str) -> None:
        self.chunks, self.name = chunks, name
        self.text, self.position, self.line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            self._move_to(_SPACE.match(self.text, self.position).end())  # type: ignore[union-attr]
            if self.position < len(self.text) or not self._grow():
                return self.text[self.position : self.position + 1]

    def starts_with(self, pattern: re.Pattern[str]) -> bool:
        self._grow()
        return bool(pattern.match(self.text, self.position))

    def skip(self, character: str) -> None:
        if self.peek() != character:
            raise self.error(f"expecting '{character}'")
        self._move_to(self.position + 1)

    def record(self) -> tuple[int, Any]:
        if self.peek() not in ("{", "["):
            raise self.error("expecting an object")
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.position)
            except json.JSONDecodeError as error:
                if len(self.text) - self.position > MAX_LINE_CHARACTERS:
                    limit = f"or a record of over {MAX_LINE_CHARACTERS:,} characters"
                    raise self.error(f"{error.msg}, {limit}") from None
                if not self._grow():
                    raise self.error(error.msg.removesuffix(" starting at")) from None
            except (RecursionError, ValueError):
                raise self.error("nested too deeply, or a number is too long") from None
            else:
                line = self.line
                self._move_to(end)
                return line, value

    def error(self, cause: str) -> InputError:
        return InputError(
            f"{self.name}, line {self.line}: not valid JSON ({cause}). "
            "Give one object a line, or one array of objects."
        )

    def _move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _grow(self) -> bool:
        """At least doubles the window, so that retrying a long record takes linear time."""
        parts = [self.text[self.position :]]
        wanted = len(parts[0])
        for chunk in self.chunks:
            parts.append(chunk)
            wanted -= len(chunk)
            if wanted < 0:
                break
        self.text, self.position = "".join(parts), 0
        return len(parts) > 1
