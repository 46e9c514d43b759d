"""BLEU (Papineni et al. 2002) with sacreBLEU's tokens and statistics, and its classroom variant."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxgen.metrics import sacre
from jaxgen.metrics.base import ScoreArray, SegmentMeasure, Statistics, Sums, ratio
from jaxgen.metrics.ngram_metric import ByOrder, NgramMetric
from jaxgen.metrics.ngrams import corpus_matches, ngram_totals
from jaxgen.metrics.segments import References

ORDER = 4


class Bleu(NgramMetric):
    """The geometric mean of the precisions, times min(1, exp(1 - reference / output))."""

    orders = ORDER
    smoothing = "exp"

    def symbols(self, texts: Sequence[str]) -> list[list[str]]:
        tokenizer = sacre.tokenizer_name(self.options, [[text] for text in texts], default="13a")
        return list(map(sacre.splitter(tokenizer, self.options.lowercase), texts))

    def from_counts(self, output: ByOrder, reference: ByOrder, matches: ByOrder) -> Sums:
        """The two lengths, then the matches and the n-grams of the output, each by order."""
        parts = output[..., :1], reference[..., :1], matches, output
        return np.concatenate(parts, axis=-1, dtype=float)

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        tokenizer = sacre.tokenizer_name(self.options, references, default="13a")
        split = sacre.splitter(tokenizer, self.options.lowercase)
        targets = [list(map(split, texts)) for texts in references]

        def measure(segments: Sequence[int], hypotheses: Sequence[str]) -> Sums:
            outputs, choices = list(map(split, hypotheses)), [targets[i] for i in segments]
            closest = list(map(_closest_in_length, outputs, choices))
            matches = corpus_matches(outputs, choices, ORDER)
            totals = ngram_totals(outputs, ORDER), ngram_totals(closest, ORDER)
            return self.from_counts(*totals, matches)

        described = sacre.bleu(tokenizer, self.options.lowercase, self.smoothing)
        return SegmentMeasure(sacre.signature(described, references), measure)

    def score(self, totals: Sums) -> ScoreArray:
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

    def brevity_penalty(self, output: ScoreArray, reference: ScoreArray) -> ScoreArray:
        return np.where(output >= reference, 1, (output > 0) * np.exp(1 - ratio(reference, output)))

    def _combine(self, totals: Sums, orders: int | np.ndarray) -> ScoreArray:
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

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        signature, measure = super().prepare(references, sources)
        return SegmentMeasure(signature.replace("|version", "|bp:linear|version"), measure)

    def brevity_penalty(self, output: ScoreArray, reference: ScoreArray) -> ScoreArray:
        return np.where(output >= reference, 1, ratio(output, reference))


def _closest_in_length(output: list[str], references: list[list[str]]) -> list[str]:
    return min(references, key=lambda words: (abs(len(words) - len(output)), len(words)))


def _matches_and_ngrams(totals: Sums) -> tuple[Sums, Sums]:
    return totals[..., 2 : 2 + ORDER], totals[..., 2 + ORDER :]
