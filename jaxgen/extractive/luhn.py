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
    clusters: list[list[int]] = []
    end = -max_gap - 1
    for place, word in enumerate(words):
        if word in significant:
            if place - end > max_gap:
                clusters.append([])
            clusters[-1].append(place)
            end = place + 1
    scored = [(len(c) ** 2 / (c[-1] + 1 - c[0]), c[0], c[-1] + 1) for c in clusters]
    return max(scored) if scored else (0.0, 0, 0)
