"""What a corpus is, from a sample of its pairs: words, symbols or sentences, and how alike."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from jaxgen.data.sources import split_columns, split_tags

Unit = Literal["char", "symbol", "bpe"]
"""For words and short phrases; for phones and the like, between spaces; and for sentences."""

_LONGEST_PHRASE = 3  # words
_LONGEST_WORD = 40  # letters
_LONGEST_SYMBOL = 2.5  # letters; a language's mean word has 3 or more
_MOST_SYMBOLS = 400
_LETTERS_A_WORD = 5
_BYTES_A_SUBWORD = 4.2
_COPYING_HELPS = 0.25
_FOREIGN = 0.1  # the share of new letters at which targets are in another alphabet, such as the IPA

_HAN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
_KANA = re.compile("[\u3040-\u30ff]")
_UNSPACED = re.compile(
    f"[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]|{_HAN.pattern}|{_KANA.pattern}"
)  # Also Thai, Lao, Tibetan, Myanmar and Khmer.
_DIACRITIC = re.compile("[\u02b0-\u036f\u1d2c-\u1dff\u207f]")
_HANGUL = re.compile("[\uac00-\ud7a3]")
_SENTENCE_END = re.compile(r"[.!?。！？؟।]\W*\Z")
_TAG_LIST = re.compile(r"[^\s;|]+([;|][^\s;|]+)+")


@dataclass(frozen=True)
class Side:
    unit: Unit
    length: float
    """The mean number of such units, with any tags. For subwords it is an estimate."""
    is_korean: bool


@dataclass(frozen=True)
class Profile:
    source: Side
    target: Side
    columns: tuple[str, ...]
    """`text` or `tags`, for each column of the source."""
    copied: float
    """The share of a target that is in its source, from 0 for what chance gives, to 1."""

    @property
    def is_word_task(self) -> bool:
        return "bpe" not in (self.source.unit, self.target.unit)

    @property
    def copying_helps(self) -> bool:
        return self.copied >= _COPYING_HELPS

    @property
    def joint_unit(self) -> Unit:
        """For one vocabulary of both sides."""
        return _common([self.source.unit, self.target.unit])


def profile_of(pairs: Sequence[tuple[str, str]], columns: int = 1) -> Profile:
    """
    >>> found = profile_of([("chat", "ʃ a"), ("chien", "ʃ j ɛ̃")])
    >>> found.source.unit, found.target.unit, found.target.length, found.copying_helps
    ('char', 'symbol', 2.5, False)
    """
    targets = [target for _, target in pairs]
    cells = list(zip(*(split_columns(source, columns) for source, _ in pairs), strict=True))
    kinds = _column_kinds(cells, targets)
    texts = [column for column, kind in zip(cells, kinds, strict=True) if kind == "text"]
    sources = list(map(" ".join, zip(*texts, strict=True)))
    source, target = _common(map(unit_of, texts)), unit_of(targets)
    if (source, target) == ("bpe", "char"):  # A label or an answer is words of the same language.
        target = "bpe"
    tags = sum(fmean(map(len, map(split_tags, each))) for each in cells if each not in texts)
    return Profile(
        _side(sources, source, tags),
        _side(targets, target),
        kinds,
        _copied(sources, targets, target) if source == target else 0.0,
    )


def unit_of(texts: Sequence[str]) -> Unit:
    """
    >>> [unit_of([text]) for text in ("ole maikkunut", "K AE1 T", "我今天想去北京看朋友")]
    ['char', 'symbol', 'bpe']
    """
    texts = [text[:1000] for text in texts if text.strip()] or [""]
    if _are_symbols(texts):
        return "symbol"
    whole = "".join(texts)
    is_short = _letters(whole) <= _LONGEST_WORD * len(texts)
    if is_short and 4 * sum(map(str.isdigit, whole)) > len(whole):
        return "char"
    unspaced = _letters("".join(_UNSPACED.findall(whole))) / _LETTERS_A_WORD / len(texts)
    words = max(unspaced, fmean(len(text.split()) for text in texts))
    are_sentences = words > 1 and fmean(bool(_SENTENCE_END.search(text)) for text in texts) > 0.5
    return "char" if is_short and words <= _LONGEST_PHRASE and not are_sentences else "bpe"


def _are_symbols(texts: Sequence[str]) -> bool:
    """Few kinds of very short tokens. Numbers are not that: their digits mean something."""
    tokens = " ".join(texts).split()
    return (
        len(tokens) >= 1.5 * len(texts)
        and len(set(tokens)) <= _MOST_SYMBOLS
        and _letters("".join(tokens)) <= _LONGEST_SYMBOL * len(tokens)
        and 4 * sum(len(token) > 1 and token.isdigit() for token in tokens) <= len(tokens)
        and 2 * sum(text.rstrip().endswith(tuple(".!?")) for text in texts) <= len(texts)
    )


def _letters(text: str) -> float:
    """A length that compares across scripts, and that the diacritics of phones do not add to."""
    bare = _DIACRITIC.sub("", unicodedata.normalize("NFD", text))
    return len(bare) + 2 * len(_HAN.findall(bare)) + 0.5 * len(_KANA.findall(bare))


def _common(units: Iterable[Unit]) -> Unit:
    found = set(units)
    return found.pop() if len(found) == 1 else "bpe" if "bpe" in found else "char"


def _tokens(text: str, unit: Unit) -> list[str]:
    """Whole words stand in for subwords."""
    if unit == "char":
        return list(unicodedata.normalize("NFD", text))
    if unit == "symbol":
        return text.split()
    return re.findall(r"\w+", _UNSPACED.sub(r" \g<0> ", text[:10_000]))


def _side(texts: Sequence[str], unit: Unit, tags: float = 0) -> Side:
    whole = "".join(texts)
    if unit == "bpe":
        units = len(whole.encode()) / _BYTES_A_SUBWORD
    else:
        units = sum(len(_tokens(text, unit)) for text in texts)
    return Side(unit, units / len(texts) + tags, 10 * len(_HANGUL.findall(whole)) > len(whole))


def _column_kinds(columns: Sequence[Sequence[str]], targets: Sequence[str]) -> tuple[str, ...]:
    """Tags are lists such as `N;PL`, or a few labels that the targets do not spell.

    In whole paradigms the lemmas recur too, so the most varied of the other columns is always text.
    """
    if len(columns) == 1:
        return ("text",)
    symbols = [Counter(tag for cell in column for tag in split_tags(cell)) for column in columns]
    is_list = [
        len(found) <= _MOST_SYMBOLS
        and fmean(bool(_TAG_LIST.fullmatch(c.strip())) for c in column) > 0.5
        for column, found in zip(columns, symbols, strict=True)
    ]
    text = max(range(len(columns)), key=lambda n: (not is_list[n], len(symbols[n])))

    def are_labels(column: Sequence[str], found: Counter[str]) -> bool:
        is_prose = (
            " " in cell.strip() and cell != cell.upper() and "=" not in cell for cell in column
        )
        return (
            len(found) <= min(_MOST_SYMBOLS, found.total() / 5)
            and fmean(is_prose) < 0.5
            and _copied(column, targets, "char") < _COPYING_HELPS
        )

    return tuple(
        "tags" if n != text and (is_list[n] or are_labels(column, symbols[n])) else "text"
        for n, column in enumerate(columns)
    )


def _copied(sources: Sequence[str], targets: Sequence[str], unit: Unit) -> float:
    """Chance is what a target shares with the source of a distant pair."""

    ours, theirs = ([Counter(_tokens(text, unit)) for text in side] for side in (targets, sources))
    if unit == "char":
        known = set().union(*theirs)
        letters = [letter for target in ours for letter in target.elements() if letter.isalpha()]
        if sum(letter not in known for letter in letters) > _FOREIGN * len(letters):
            return 0.0

    def share(shift: int) -> float:
        others = theirs[shift:] + theirs[:shift]
        both = sum((a & b).total() for a, b in zip(ours, others, strict=True))
        return both / max(1, sum(map(Counter.total, ours)))

    chance = share(len(ours) // 2)
    return max(0.0, (share(0) - chance) / (1 - chance)) if chance < 1 else 0.0
