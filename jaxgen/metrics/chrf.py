"""chrF (Popović 2015), with sacreBLEU's defaults, statistics and signature."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from sacrebleu.metrics import CHRF

from jaxgen.metrics import sacre
from jaxgen.metrics.base import ScoreArray, SegmentMeasure, Sums, ratio
from jaxgen.metrics.ngram_metric import ByOrder, NgramMetric
from jaxgen.metrics.ngrams import corpus_matches, ngram_totals
from jaxgen.metrics.segments import References

ORDER = CHRF.CHAR_ORDER


class Chrf(NgramMetric):
    """The F-score, with recall counting double, of the mean precision and the mean recall."""

    orders = ORDER

    def symbols(self, texts: Sequence[str]) -> list[str]:
        return [
            "".join((text.lower() if self.options.lowercase else text).split()) for text in texts
        ]

    def from_counts(self, output: ByOrder, reference: ByOrder, matches: ByOrder) -> Sums:
        """The n-grams of the output, those of the reference, and the matches, each by order."""
        return np.concatenate([output * (reference > 0), reference, matches], axis=-1, dtype=float)

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        targets = list(map(self.symbols, references))

        def measure(segments: Sequence[int], hypotheses: Sequence[str]) -> Sums:
            """Each hypothesis meets each of its references, and keeps the best."""
            outputs, choices, bounds = [], [], [0]
            for segment, text in zip(segments, self.symbols(hypotheses), strict=True):
                outputs += [text] * len(targets[segment])
                choices += targets[segment]
                bounds.append(len(choices))
            matches = corpus_matches(outputs, [[choice] for choice in choices], ORDER)
            totals = ngram_totals(outputs, ORDER), ngram_totals(choices, ORDER)
            rows = self.from_counts(*totals, matches)
            scores = self.score(rows)
            return rows[[start + scores[start:end].argmax() for start, end in pairwise(bounds)]]

        described = CHRF(lowercase=self.options.lowercase)
        return SegmentMeasure(sacre.signature(described, references), measure)

    def score(self, totals: Sums) -> ScoreArray:
        output, reference, matches = np.split(totals, 3, axis=-1)
        orders = ((output > 0) & (reference > 0)).sum(-1)
        precision = ratio(ratio(matches, output).sum(-1), orders)
        recall = ratio(ratio(matches, reference).sum(-1), orders)
        weight = CHRF.BETA**2
        return 100 * ratio((1 + weight) * precision * recall, weight * precision + recall)
