"""The discrete sentence features of Kupiec, Pedersen and Chen 1995."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Container, Sequence
from itertools import chain

import regex

from jaxgen.extractive.document import Document
from jaxgen.extractive.ranking import best_first
from jaxgen.metrics.words import words

PHRASES = (
    "in conclusion", "in summary", "in short", "to conclude", "to summarize", "to summarise",
    "to sum up", "this paper", "this article", "this work", "this study", "this report",
    "this letter", "we present", "we propose", "we describe", "we introduce", "we show",
    "we conclude", "we find", "we found", "we have presented", "we have proposed",
    "we have described", "we have shown", "we presented", "we proposed", "our results",
    "results show", "results indicate", "results suggest",
)  # fmt: skip

# A sentence's rank in its document, by the number of marked words in it.
_GRADES = ("top-5%", "top-20%", "top-50%", "rest")
_GRADE_ENDS = (0.05, 0.2, 0.5)

VALUES = {
    "length": ("short", "long"),
    "phrase": ("no", "yes"),
    "paragraph": tuple(
        f"{paragraph}-{place}"
        for paragraph in ("opening", "inner", "closing")
        for place in ("initial", "medial", "final")
    ),
    "document": ("1st", "2nd", "3rd", "4th-6th", "early", "middle", "late", "end"),
    "thematic": _GRADES,
    "uppercase": _GRADES,
}

_SHORT = 5  # Words.
_THEMATIC_WORDS = 10
_CLOSING_PARAGRAPHS = 2
_CAPITALISED = regex.compile(r"(?<![\p{L}\p{N}])\p{Lu}[\p{L}\p{N}\p{M}]+")


def feature_values(
    document: Document, names: Sequence[str], phrases: Sequence[str] = PHRASES
) -> list[tuple[str, ...]]:
    """For each sentence, the value of each named feature."""
    features: dict[str, Callable[[], list[str]]] = {
        "length": lambda: ["long" if len(found) > _SHORT else "short" for found in document.words],
        "phrase": lambda: _has_phrase(document, phrases),
        "paragraph": lambda: _place_in_paragraph(document),
        "document": lambda: [_place(index, len(document)) for index in range(len(document))],
        "thematic": lambda: _thematic(document),
        "uppercase": lambda: _uppercase(document),
    }
    return list(zip(*(features[name]() for name in names), strict=True))


def _has_phrase(document: Document, phrases: Sequence[str]) -> list[str]:
    wanted = [f" {' '.join(found)} " for phrase in phrases if (found := words(phrase))]
    texts = (f" {' '.join(found)} " for found in document.words)
    return ["yes" if any(map(text.__contains__, wanted)) else "no" for text in texts]


def _place_in_paragraph(document: Document) -> list[str]:
    values = []
    closing = len(document.paragraphs) - _CLOSING_PARAGRAPHS
    for number, paragraph in enumerate(document.paragraphs):
        kind = "opening" if number == 0 else "closing" if number >= closing else "inner"
        places = ["initial", *["medial"] * (len(paragraph) - 2), "final"][: len(paragraph)]
        values += [f"{kind}-{place}" for place in places]
    return values


def _place(index: int, count: int) -> str:
    if index < 6:
        return VALUES["document"][min(index, 3)]
    share = (index + 1) / count
    return (
        "early" if share <= 0.2 else "middle" if share <= 0.8 else "late" if share <= 0.9 else "end"
    )


def _thematic(document: Document) -> list[str]:
    stop_words = document.stop_words
    content = Counter(
        {
            word: count
            for word, count in document.counts.items()
            if count > 1 and word not in stop_words and not word.isdigit()
        }
    )
    return _grades(document.words, dict(content.most_common(_THEMATIC_WORDS)))


def _uppercase(document: Document) -> list[str]:
    """Names and acronyms: capitalised, not as a sentence's first word, more than once."""
    names = [
        _CAPITALISED.findall(body.lstrip(" \"'“‘«(").partition(" ")[2]) for body in document.bodies
    ]
    counts = Counter(chain.from_iterable(names))
    return _grades(names, {name for name, count in counts.items() if count > 1})


def _grades(sentences: list[list[str]], marked: Container[str]) -> list[str]:
    scores = [sum(word in marked for word in set(sentence)) for sentence in sentences]
    grades = [_GRADES[-1]] * len(scores)
    for rank, index in enumerate(best_first(scores)):
        if scores[index]:
            grades[index] = _GRADES[bisect(_GRADE_ENDS, rank / len(scores))]
    return grades
