"""How large a constraint may get. Past these, it is refused rather than left to fill memory."""

from jaxgen.errors import InputError

REGEX_STATES = 50_000
"""In a regex with its repeats written out, and what determinising or combining may add."""
STATES = 1_000_000
ARCS = 10_000_000
STATES_TIMES_PIECES = 2**31
"""Every piece is tried in every state, but pieces that behave alike are tried only once."""
TABLE_ENTRIES = 2**27
"""A state that allows many pieces has an entry for every class of pieces that behave alike."""
SCHEMA_PARTS = 2_000
"""The schemas inside a JSON Schema, with its references written out."""
SCHEMA_CHARACTERS = 1_000_000


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(
            f"The constraint needs more than {limit:,} {what}. Use fewer phrases, shorter repeats, "
            "a lower maxLength or maxItems, or a smaller list or transducer."
        )
