"""Text as SentencePiece is shown it, so that a corpus's layout survives the round trip.

SentencePiece merges spaces and keeps some characters for itself. Each of those gets a stand-in from
Unicode's noncharacters. A vocabulary that lacks one kind of white space reads it as one space.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Container

from jaxgen.data.lines import compose

_STAND_INS = dict(zip("\t\n\r\0▁▅", map(chr, itertools.count(0xFDD0)), strict=False))
OPENING_SPACE = "\ufde0"
_EXTRA_SPACES = {
    OPENING_SPACE: re.compile(r"\A +"),
    "\ufde1": re.compile(r"(?<! ) +\Z"),
    "\ufde2": re.compile(r"(?<! ) +(?= )"),  # The last of a run starts the next word, as usual.
}
_ORIGINALS = str.maketrans(
    {b: a for a, b in _STAND_INS.items()} | dict.fromkeys(_EXTRA_SPACES, " ")
)
_SPECIAL = re.compile(r"[^\S ]|[\0▁▅]")
_GAP = re.compile(r"\s+")


def escape(text: str, known: Container[str] | None = None) -> str:
    """For a vocabulary whose pieces hold the `known` characters, or by default to learn one.

    >>> unescape(escape("if x:\\n    y")), escape("if x:\\n    y", known="ifxy:")
    ('if x:\\n    y', 'if x: y')
    """

    def has(character: str) -> bool:
        return known is None or _STAND_INS.get(character, character) in known

    def gap(match: re.Match[str]) -> str:
        if all(map(has, set(match[0]) - {" "})):
            return match[0]
        held = "".join(c for c in match[0] if c == " " or has(c))
        is_edge = match.start() == 0 or match.end() == len(match.string)
        return held if held.strip(" ") else "" if is_edge else " "

    text = recompose(text.replace("\ufeff", ""), has)
    if _SPECIAL.search(text):
        stand_ins = {ord(a): b for a, b in _STAND_INS.items() if has(a)}
        text = _GAP.sub(gap, text).translate(stand_ins)
    if "  " in f" {text} ":
        for stand_in in filter(has, _EXTRA_SPACES):
            text = _EXTRA_SPACES[stand_in].sub(lambda run: stand_in * len(run[0]), text)  # noqa: B023
    return text


def recompose(text: str, is_kept: Callable[[str], bool] = bool) -> str:
    """NFC, but for whole letters that it would respell, such as Hindi's with a nukta."""
    if compose(text) == text:
        return text
    parts = itertools.groupby(text, lambda c: compose(c) != c and is_kept(c))
    return "".join("".join(part) if kept else compose("".join(part)) for kept, part in parts)


def decompose(text: str) -> str:
    """NFD, of the letters that `recompose` puts together again.

    >>> len(decompose("한글")), len(decompose("が")), recompose(decompose("việt"))
    (6, 2, 'việt')
    """
    return "".join(unicodedata.normalize("NFD", c) if compose(c) == c else c for c in text)


def unescape(text: str) -> str:
    return text.translate(_ORIGINALS)
