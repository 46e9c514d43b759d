"""The sentences that best match a known summary: a ceiling to compare with, and training labels."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from jaxgen.extractive.document import Document
from jaxgen.extractive.ranking import Ranking
from jaxgen.metrics.words import words


def oracle(document: Document, references: Sequence[str], limit: int | None = None) -> Ranking:
    """Adds the sentence that most raises the mean of ROUGE-1 and ROUGE-2, until none does.

    A chosen sentence's score is what it added, from 0 to 100. The others score 0.
    """
    stem = document.language == "en"
    sentences = [words(sentence, stem=stem) for sentence in document.sentences]
    overlaps = [
        _Overlap(sentences, words(reference, stem=stem), order)
        for reference in references
        for order in (1, 2)
    ]
    waiting = [i for i in range(len(sentences)) if any(overlap.shared[i] for overlap in overlaps)]
    gains = [0.0] * len(sentences)
    reasons: dict[int, str] = {}
    reached = 0.0
    while waiting and len(reasons) != limit:
        scores = [sum(overlap.f1_with(index) for overlap in overlaps) for index in waiting]
        score = 100 * max(scores) / len(overlaps)
        if score <= reached:
            break
        index = waiting.pop(scores.index(max(scores)))
        for overlap in overlaps:
            overlap.add(index)
        reasons[index] = f"choice {len(reasons) + 1} raises mean ROUGE-1 and -2 to {score:.1f}"
        gains[index], reached = score - reached, score
    return Ranking(gains, lambda index: reasons.get(index, "not among the greedy choices"))


class _Overlap:
    """A growing summary's n-grams against one reference's. None spans two chosen sentences."""

    def __init__(self, sentences: list[list[str]], reference: list[str], order: int) -> None:
        def grams(tokens: list[str]) -> Sequence[object]:
            return tokens if order == 1 else list(pairwise(tokens))

        self.unmatched = Counter(grams(reference))
        self.shared = [
            Counter(filter(self.unmatched.__contains__, grams(tokens))) for tokens in sentences
        ]
        self.sizes = [max(len(tokens) - order + 1, 0) for tokens in sentences]
        self.matched = 0
        self.size = self.unmatched.total()  # Of the reference and the summary together.

    def f1_with(self, index: int) -> float:
        return 2 * (self.matched + self._new(index)) / max(self.size + self.sizes[index], 1)

    def add(self, index: int) -> None:
        self.matched += self._new(index)
        self.size += self.sizes[index]
        self.unmatched -= self.shared[index]

    def _new(self, index: int) -> int:
        unmatched = self.unmatched
        return sum(min(count, unmatched.get(gram, 0)) for gram, count in self.shared[index].items())
