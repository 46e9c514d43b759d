"""BLEU (Papineni et al. 2002) from sacreBLEU's counts, and its classroom variant.

A segment's statistics are its length, the closest reference length, the clipped matches of
orders 1 to 4, and its numbers of n-grams of those orders.
"""

import numpy as np
from jaxtyping import Float

from jaxgen.metrics import sacre
from jaxgen.metrics.base import Metric, Prepared, References, Scores, Statistics, Totals, ratio

ORDER = 4


class Bleu(Metric):
    """The geometric mean of the precisions, times min(1, exp(1 - reference / output))."""

    smoothing = "exp"

    def prepare(self, references: References) -> Prepared:
        tokenizer = sacre.tokenizer_name(self.options, references, default="13a")
        metric = sacre.bleu(tokenizer, self.options.lowercase, smooth_method=self.smoothing)
        return sacre.prepare(metric, references)

    def score(self, totals: Totals) -> Scores:
        return self._combine(totals, orders=ORDER)

    def segment_scores(self, statistics: Statistics) -> Float[np.ndarray, " segments"]:
        """Sentence BLEU, which leaves out the orders that a short output has no n-grams of."""
        return self._combine(statistics, orders=np.clip(statistics[..., :1], 1, ORDER))

    def details(self, totals: Float[np.ndarray, " statistic"]) -> dict[str, float | list[float]]:
        matches, ngrams = _matches_and_ngrams(totals)
        return {
            "matches": matches.astype(int).tolist(),
            "ngrams": ngrams.astype(int).tolist(),
            "precisions": (100 * ratio(matches, ngrams)).tolist(),
            "brevity_penalty": float(self.brevity_penalty(totals[0], totals[1])),
            "length_ratio": float(ratio(totals[0], totals[1])),
        }

    def brevity_penalty(self, output: Scores, reference: Scores) -> Scores:
        return np.where(output >= reference, 1, (output > 0) * np.exp(1 - ratio(reference, output)))

    def _combine(self, totals: Totals, orders: int | np.ndarray) -> Scores:
        matches, ngrams = _matches_and_ngrams(totals)
        if self.smoothing == "exp":
            # The k-th order without a match counts 1 / 2**k of one, if any word matches.
            misses = matches == 0
            matches = np.where(misses & ~misses[..., :1], 0.5 ** misses.cumsum(-1), matches)
        precisions = np.where(np.arange(ORDER) < orders, ratio(matches, ngrams), 1)
        mean = (precisions.prod(-1, keepdims=True) ** (1 / orders))[..., 0]
        return 100 * self.brevity_penalty(totals[..., 0], totals[..., 1]) * mean


class ClassroomBleu(Bleu):
    """BLEU as often taught: no smoothing, and min(1, output / reference) as the penalty."""

    smoothing = "none"

    def prepare(self, references: References) -> Prepared:
        signature, count = super().prepare(references)
        return Prepared(signature.replace("|version", "|bp:linear|version"), count)

    def brevity_penalty(self, output: Scores, reference: Scores) -> Scores:
        return np.where(output >= reference, 1, ratio(output, reference))


def _matches_and_ngrams(totals: Totals) -> tuple[Totals, Totals]:
    return totals[..., 2 : 2 + ORDER], totals[..., 2 + ORDER :]
