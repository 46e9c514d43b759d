"""Lines of text become ids here, within a limit of length and with a count of what was odd."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from jaxgen.console import log
from jaxgen.data.vocabulary import Vocabulary, encode_within
from jaxgen.errors import InputError

MAX_TOKENS = 8192


@dataclass
class Intake:
    """Reads one text from its first line on, a part at a time."""

    vocabulary: Vocabulary
    name: str = "the input"
    max_tokens: int = MAX_TOKENS
    truncate: bool = False
    lines_read: int = 0
    _counts: Counter[str] = field(default_factory=Counter)

    def __call__(self, lines: Sequence[str]) -> list[list[int]]:
        """A blank line gives the end token alone."""
        encoded = encode_within(self.vocabulary, lines, self.max_tokens)
        for ids, was_cut in encoded:
            self.lines_read += 1
            if was_cut:
                self._too_long()
            self._counts["unknown"] += self.vocabulary.unknown_id in ids
        return [ids for ids, _ in encoded]

    def check(self, line: str) -> None:
        """Refuses what a call would, without tokenising a line that is plainly short enough."""
        if len(line) + 2 > self.max_tokens:
            self([line])
        else:
            self.lines_read += 1

    def report(self) -> None:
        share = f"of {self.lines_read} lines in {self.name}"
        if count := self._counts["unknown"]:
            log.warning("%d %s hold characters or words never seen in training.", count, share)
        if count := self._counts["cut"]:
            log.warning("%d %s were cut to %d tokens.", count, share, self.max_tokens)

    def _too_long(self) -> None:
        if not self.truncate:
            raise InputError(
                f"{self.name}, line {self.lines_read}: over the limit of {self.max_tokens} tokens. "
                "Raise it with --max-tokens, or cut long sources with --truncate."
            )
        self._counts["cut"] += 1
