"""BERTScore's arithmetic, on texts that have been embedded."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from jaxgen.metrics.base import ratio

Tokens = tuple[int, ...]
Vectors = Float[np.ndarray, "tokens width"]

_AGGREGATE_LENGTHS = 8  # The aggregate holds the commonest tokens, up to so many references' worth.


class Embedded(NamedTuple):
    tokens: Tokens
    vectors: Vectors
    weights: Float[np.ndarray, " tokens"]
    """They sum to 1, but are all 0 in an empty text."""

    @classmethod
    def of(
        cls, tokens: Tokens, vectors: Vectors, weights: Float[np.ndarray, " vocabulary"]
    ) -> Self:
        own = weights[list(tokens)]
        return cls(tokens, vectors, ratio(own, own.sum()))


def scores(
    candidates: Sequence[Embedded], references: Sequence[Embedded]
) -> Float[np.ndarray, "3 candidates references"]:
    """The F1, precision and recall of every pair. A pair with an empty text scores 0."""
    _, vectors, weights = map(np.concatenate, zip(*references, strict=True))
    starts = np.cumsum([0, *(len(text.tokens) for text in references[:-1])])
    has_words = np.add.reduceat(weights, starts) > 0
    found = []
    for text in candidates:
        similarity = _similarity(text.vectors, vectors)
        precision = text.weights @ np.maximum.reduceat(similarity, starts, axis=1) * has_words
        recall = np.add.reduceat(weights * similarity.max(0), starts) * text.weights.any()
        found.append([_f1(precision, recall), precision, recall])
    return np.swapaxes(found, 0, 1)


def aggregated(
    candidates: Sequence[Embedded], references: Sequence[Embedded]
) -> Float[np.ndarray, " candidates"]:
    """Each candidate's F1 against one aggregate of the references.

    The aggregate has an entry for the first, second, ... use of each token, with the mean of its
    vectors and the share of the references that have it. References that agree lose nothing.
    """
    uses = defaultdict(list)
    for text in filter(lambda text: text.weights.any(), references):
        seen: Counter[int] = Counter()
        for token, vector, weight in zip(*text, strict=True):
            uses[token, seen[token]].append((vector, weight))
            seen[token] += 1
    most = _AGGREGATE_LENGTHS * max(len(text.tokens) for text in references)
    if not (entries := sorted(uses.values(), key=len, reverse=True)[:most]):
        return np.zeros(len(candidates))
    vectors = np.array([np.mean([vector for vector, _ in entry], axis=0) for entry in entries])
    weights = np.array([sum(weight for _, weight in entry) for entry in entries]) / len(references)
    shares = np.array(list(map(len, entries))) / len(references)

    def f1(text: Embedded) -> np.ndarray:
        similarity = _similarity(text.vectors, vectors)
        # A token's match is the most similar entry that a reference has. Take a reference to have
        # each entry independently, by its share.
        ranking = np.argsort(-similarity, axis=1)
        has_any = 1 - np.cumprod(1 - shares[ranking], axis=1)
        matched = np.take_along_axis(similarity, ranking, 1) * np.diff(has_any, axis=1, prepend=0)
        return _f1(text.weights @ matched.sum(1), weights @ similarity.max(0))

    return np.array(list(map(f1, candidates)))


def _similarity(rows: Vectors, columns: Vectors) -> Float[np.ndarray, "rows columns"]:
    # Unlike @, einsum starts no BLAS threads to fight the encoder's for the cores.
    return np.einsum("ow,tw->ot", rows, columns)


def _f1(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return ratio(2 * precision * recall, precision + recall)
