"""Lines of text become ids here, within a limit of length and with a count of what was odd."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from jaxgen.console import log
from jaxgen.data.sources import Columns, check_columns
from jaxgen.data.vocabulary import Vocabulary, encode_within
from jaxgen.errors import InputError, argument

MAX_TOKENS = 8192


@dataclass
class Intake:
    """Reads one text from its first line on, a part at a time.

    `longest` is what the model itself can read, so no larger `max_tokens` would help.
    """

    vocabulary: Vocabulary
    name: str = "the input"
    max_tokens: int = MAX_TOKENS
    truncate: bool = False
    longest: int | None = None
    is_source: bool = True
    columns: int | None = None
    lines_read: int = 0
    _counts: Counter[str] = field(default_factory=Counter)

    def __call__(self, lines: Sequence[str]) -> list[list[int]]:
        """A source of white space alone is blank."""
        if self.columns != 1 or Columns in map(type, lines):
            for number, line in enumerate(lines, self.lines_read + 1):
                self._check_columns(line, number)
        if self.is_source:
            lines = ["" if line.isspace() else line for line in lines]
        encoded, unknown_id = [], self.vocabulary.unknown_id
        for ids, was_cut in encode_within(self.vocabulary, lines, self.max_tokens):
            encoded.append(ids)
            self.lines_read += 1
            if was_cut:
                self._too_long()
            if unknown_id in ids:
                self._counts["unknown"] += 1
        return encoded

    def check(self, line: str) -> None:
        """Refuses what a call would, without tokenising a line that is plainly short enough."""
        if len(line.encode()) + self._frame >= self.max_tokens:
            self([line])
        else:
            self.lines_read += 1
            self._check_columns(line, self.lines_read)

    def report(self) -> None:
        share = f"of {self.lines_read} lines in {self.name}"
        if count := self._counts["unknown"]:
            log.warning("%d %s hold characters or words never seen in training.", count, share)
        if count := self._counts["cut"]:
            log.warning("%d %s were cut to %d tokens.", count, share, self.max_tokens)

    def _check_columns(self, line: str, number: int) -> None:
        if self.columns:
            check_columns(line, self.columns, f"{self.name}, line {number}")

    def _too_long(self) -> None:
        if self.truncate and self._frame < self.max_tokens:
            self._counts["cut"] += 1
            return
        remedy = f"Raise it with {argument('max_tokens')}"
        if self.max_tokens == self.longest:
            remedy = "The model has no more positions. Shorten the line"
        if self.is_source and not self.truncate:
            remedy += f", or cut long sources with {argument('truncate')}"
        raise InputError(
            f"{self.name}, line {self.lines_read}: over the limit of {self.max_tokens} tokens. "
            f"{remedy}."
        )

    @functools.cached_property
    def _frame(self) -> int:
        """The tokens around every text: special ones, and a template's."""
        return len(self.vocabulary.encode([""])[0])
