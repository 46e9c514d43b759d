"""What every method gives, and the three methods that look only at place and length."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxgen.extractive.document import Document


class Ranking(NamedTuple):
    scores: Sequence[float]  # One a sentence. Higher is better, and the earlier wins a tie.
    reason: Callable[[int], str]  # Why a sentence has its score. Worked out only when asked.


def best_first(scores: Sequence[float]) -> list[int]:
    return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)


def lead(document: Document) -> Ranking:
    return Ranking(range(len(document), 0, -1), lambda index: f"number {index + 1} from the start")


def last(document: Document) -> Ranking:
    count = len(document)
    return Ranking(range(1, count + 1), lambda index: f"number {count - index} from the end")


def longest(document: Document) -> Ranking:
    lengths = list(map(len, document.sentences))
    return Ranking(lengths, lambda index: f"{lengths[index]} characters")
