"""What BLEU and chrF share: scores of many samples against each other, from n-gram counts."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxgen.metrics.base import Metric, PairScores, Sums
from jaxgen.metrics.ngrams import Symbols, mean_matches, ngram_totals, numbered, pairwise_matches

ByOrder = np.ndarray
"""Counts, whose last axis is the n-grams' order."""

_PAIRS_AT_ONCE = 2048  # So that the formula's temporaries stay in the processor's cache.


class NgramMetric(Metric):
    orders: int

    def symbols(self, texts: Sequence[str]) -> Sequence[Symbols]:
        """The words or characters of each text."""
        raise NotImplementedError

    def from_counts(self, output: ByOrder, reference: ByOrder, matches: ByOrder) -> Sums:
        """The statistics, given the number of n-grams in each text and of those in both."""
        raise NotImplementedError

    def pairwise(
        self, candidates: list[str], references: list[str], source: str | None
    ) -> PairScores:
        distinct, numbers = numbered([*candidates, *references])
        rows, columns = np.split(numbers, [len(candidates)])
        texts = self.symbols(distinct)
        totals = ngram_totals(texts, self.orders)
        matches = np.moveaxis(pairwise_matches(texts, rows, columns, self.orders), 0, -1)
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
        texts = self.symbols(distinct)
        shares = np.bincount(columns, minlength=len(distinct)) / len(references)
        totals, matches = ngram_totals(texts, self.orders), mean_matches(texts, shares, self.orders)
        counts = np.broadcast_arrays(totals[rows], shares @ totals, matches[rows])
        return self.segment_scores(self.from_counts(*counts))
