"""Whether a table's first row is a header. Where the table does not show it, the user is asked."""

import itertools
import re
from collections.abc import Sequence

_WORDS = (
    "source|src|target|tgt|trg|input|output|text|document|article|summary|ref|reference|mr"
    "|translation"
)
_LANGUAGES = "de|en|fr|es|pt|nl|cs|pl|ro|ru|tr|ar|zh|ja|ko"
_USUAL_NAME = re.compile(rf"(id|{_WORDS})(_\w+|\d+)?|{_LANGUAGES}", re.IGNORECASE)
# These are as likely to be text: "Article 1", "it".
_NEAR_A_USUAL_NAME = re.compile(rf"({_WORDS})([ _]?\w+)?|{_LANGUAGES}|it|hi", re.IGNORECASE)
_SENTENCE_ENDS = tuple(".!?。！？")
_MOST_WORDS_IN_A_NAME = 7
_MEAN_SYMBOL_LENGTH = 3


def is_header(rows: Sequence[Sequence[str]]) -> bool | None:
    """From a table's first rows. None if the first one may be either a header or data."""
    first = [cell.casefold() for cell in rows[0] if cell]
    if all(map(_USUAL_NAME.fullmatch, first)) and len(set(first)) == len(first):
        return True
    texts = [cell for cell in first if not cell.isdecimal()]
    if texts and all(cell.endswith(_SENTENCE_ENDS) for cell in texts):
        return False
    columns = itertools.zip_longest(*rows, fillvalue="")
    return False if any(top and _is_no_name(top, below) for top, *below in columns) else None


def may_be_usual_names(cells: Sequence[str]) -> bool:
    return all(map(_NEAR_A_USUAL_NAME.fullmatch, cells))


def _is_no_name(cell: str, below: list[str]) -> bool:
    """It recurs in its column, is long, or spells the column's symbols: `k a t`, `N;ACC;PL`."""
    if cell in below or len(cell.split()) > _MOST_WORDS_IN_A_NAME:
        return True
    if ";" in cell and " " not in cell and 2 * sum(";" in other for other in below) > len(below):
        return True
    symbols, known = re.split("[ ;]", cell), set(re.split("[ ;]", " ".join(below)))
    return (
        len(symbols) > 1
        and sum(map(len, symbols)) <= _MEAN_SYMBOL_LENGTH * len(symbols)
        and 2 * sum(symbol in known for symbol in symbols) > len(symbols)
    )
