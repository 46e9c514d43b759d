"""What BLEU and chrF share: scores of many samples against each other, from n-gram counts."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxgen.metrics.base import Metric, PairScores, Sums
from jaxgen.metrics.ngrams import Symbols, mean_matches, ngram_totals, numbered, pairwise_matches

ByOrder = np.ndarray
"""Counts, whose last axis is the n-grams' order."""
Layers = list[tuple[Sequence[Symbols], int]]

_PAIRS_AT_ONCE = 2048  # So that the formula's temporaries stay in the processor's cache.


def layer_totals(layers: Layers) -> ByOrder:
    return np.hstack([ngram_totals(texts, orders) for texts, orders in layers])


class NgramMetric(Metric):
    orders: int

    def symbols(self, texts: Sequence[str]) -> Sequence[Symbols]:
        """The words or characters of each text."""
        raise NotImplementedError

    def layers(self, texts: Sequence[str]) -> Layers:
        """Each way to split the texts, with its highest order. Their counts stand side by side."""
        return [(self.symbols(texts), self.orders)]

    def from_counts(self, output: ByOrder, reference: ByOrder, matches: ByOrder) -> Sums:
        """The statistics, given the number of n-grams in each text and of those in both."""
        raise NotImplementedError

    def pairwise(
        self, candidates: list[str], references: list[str], source: str | None
    ) -> PairScores:
        distinct, numbers = numbered([*candidates, *references])
        rows, columns = np.split(numbers, [len(candidates)])
        layers = self.layers(distinct)
        totals = layer_totals(layers)
        found = [pairwise_matches(texts, rows, columns, orders) for texts, orders in layers]
        matches = np.moveaxis(np.concatenate(found), 0, -1)
        counts = np.broadcast_arrays(totals[rows, None], totals[columns], matches)
        step = max(1, _PAIRS_AT_ONCE // len(columns))
        blocks = ([part[row : row + step] for part in counts] for row in range(0, len(rows), step))
        return np.concatenate([self.segment_scores(self.from_counts(*block)) for block in blocks])

    def aggregated(
        self, candidates: list[str], references: list[str], source: str | None
    ) -> Float[np.ndarray, " candidates"]:
        """The formula is applied once, to the mean of the counts over the references."""
        distinct, numbers = numbered([*candidates, *references])
        rows, columns = np.split(numbers, [len(candidates)])
        layers = self.layers(distinct)
        shares = np.bincount(columns, minlength=len(distinct)) / len(references)
        totals = layer_totals(layers)
        matches = np.hstack([mean_matches(texts, shares, orders) for texts, orders in layers])
        counts = np.broadcast_arrays(totals[rows], shares @ totals, matches[rows])
        return self.segment_scores(self.from_counts(*counts))
