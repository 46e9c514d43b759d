"""From running text to paragraphs of sentences, or to the turns of a dialogue."""

import re
from collections.abc import Iterator
from typing import Literal

import regex
import sentencex

from jaxgen.metrics.words import UNSPACED

Unit = Literal["auto", "sentence", "turn", "line"]

SPEAKER = re.compile(r"[^\s:：,]{1,24}(?: [^\s:：,]{1,24}){0,2} ?(?::(?!//|\d)|：)")
_BLANK_LINES = re.compile(r"\n\s*\n")
_LIST_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)]|#{1,6}) ")
_NO_SPACE_AFTER = regex.compile(rf"\w-|.?(?:{UNSPACED}|[，。、！？])")
_TOKENIZED_END = re.compile(r"([.!?])(?<= .) ")
_WIDEST_WRAP = 160


def split_turns(text: str, unit: Unit) -> list[str] | None:
    """The turns, if the text is to be read as a dialogue. A line with no speaker adds to one."""
    if unit not in ("auto", "turn") or (unit == "auto" and not SPEAKER.match(text.lstrip())):
        return None
    lines = _lines(text)
    speakers = [SPEAKER.match(line) for line in lines]
    names = [speaker[0] for speaker in speakers if speaker]
    # Headings such as "Subject:" look like speakers, but do not recur.
    if unit == "auto" and not (len(set(names)) < len(names) or 2 <= len(names) == len(lines)):
        return None
    if not names:
        return lines
    turns: list[list[str]] = []
    for line, speaker in zip(lines, speakers, strict=True):
        if speaker or not turns:
            turns.append([])
        turns[-1].append(line)
    if unit == "auto" and len(lines) > 8 * len(turns):
        return None
    return [" ".join(turn) for turn in turns]


def split_paragraphs(text: str, unit: Unit, language: str) -> list[list[str]]:
    blocks = [_lines(block) for block in _BLANK_LINES.split(text)]
    if unit == "line":
        return blocks
    paragraphs = [paragraph for lines in blocks for paragraph in _unwrap(lines)]
    if _is_tokenized(text):
        return [_TOKENIZED_END.sub(r"\1\n", paragraph).split("\n") for paragraph in paragraphs]
    return [sentencex.segment(language, paragraph) for paragraph in paragraphs]


def single_spaced(text: str) -> str:
    # Nearly all text is so already, and checking is several times faster than splitting.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())


def _lines(text: str) -> list[str]:
    return list(filter(None, map(single_spaced, text.split("\n"))))


def _is_tokenized(text: str) -> bool:
    """Whether full stops stand apart as tokens. Such text is often lower-case too."""
    text = text.replace(" . . .", "")  # An ellipsis, as books print it.
    return 2 * text.count(" . ") > text.count(". ")


def _unwrap(lines: list[str]) -> Iterator[str]:
    """The paragraphs of lines that no blank line separates."""
    width = max(map(len, lines), default=0)
    parts: list[str] = []
    for number, line in enumerate(lines):
        if number:
            before = lines[number - 1]
            is_short = 2 * (len(before) + len(line.partition(" ")[0])) < width
            after_heading = number == 1 and is_short and not line[0].islower()
            is_unwrapped = width > _WIDEST_WRAP and not line[0].islower()
            if after_heading or is_unwrapped or _LIST_ITEM.match(line) or before.startswith("# "):
                yield "".join(parts)
                parts = []
            elif not _NO_SPACE_AFTER.fullmatch(before[-2:]):
                parts.append(" ")
        parts.append(line)
    if parts:
        yield "".join(parts)
