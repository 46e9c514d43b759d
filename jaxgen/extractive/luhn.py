"""Luhn 1958: a sentence is as good as its densest cluster of significant words."""

from collections.abc import Container, Sequence

from jaxgen.extractive.document import Document
from jaxgen.extractive.ranking import Ranking


def luhn(
    document: Document,
    *,
    min_count: int = 2,
    max_count: int | None = None,
    stop_words: bool = True,
    max_gap: int = 4,
) -> Ranking:
    """Significant words are no stop words, and occur from `min_count` to `max_count` times."""
    significant = {
        word
        for word, count in document.counts.items()
        if count >= min_count and (max_count is None or count <= max_count)
    }
    if stop_words:
        significant = significant - document.stop_words
    clusters = [best_cluster(sentence, significant, max_gap) for sentence in document.words]

    def reason(index: int) -> str:
        _, start, end = clusters[index]
        found = [word for word in document.words[index][start:end] if word in significant]
        if not found:
            return "no significant word"
        return f"{len(found)} significant in a span of {end - start}: {', '.join(found)}"

    return Ranking([score for score, _, _ in clusters], reason)


def best_cluster(
    words: Sequence[str], significant: Container[str], max_gap: int = 4
) -> tuple[float, int, int]:
    """The best (significant words)² / length of any cluster, and where it starts and ends.

    >>> best_cluster("x a x a a x x a x".split(), {"a"}) == (16 / 7, 1, 8)
    True
    """
    places = [place for place, word in enumerate(words) if word in significant]
    best = (0.0, 0, 0)
    first = 0
    for last, place in enumerate(places):
        if last + 1 == len(places) or places[last + 1] - place - 1 > max_gap:
            score = (last - first + 1) ** 2 / (place - places[first] + 1)
            if score > best[0]:
                best = (score, places[first], place + 1)
            first = last + 1
    return best
