"""How large a constraint may get. Past these, it is refused rather than left to fill memory."""

from jaxgen.errors import InputError

REGEX_STATES = 50_000
"""In a regex with its repeats written out, and what determinising or combining may add."""
STATES = 1_000_000
ARCS = 10_000_000
STATES_TIMES_PIECES = 2**31
"""Every piece of the vocabulary is tried in every state."""
TABLE_ENTRIES = 2**27
"""A state that allows many pieces has an entry for every piece."""


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(
            f"The constraint needs more than {limit:,} {what}. "
            "Use fewer phrases, shorter repeats, or a smaller list or transducer."
        )
