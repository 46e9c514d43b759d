"""chrF (Popović 2015), with sacreBLEU's defaults, statistics and signature."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from jaxtyping import Int
from sacrebleu.metrics import CHRF

from jaxgen.metrics import sacre
from jaxgen.metrics.base import Metric, ScoreArray, SegmentMeasure, Sums, ratio
from jaxgen.metrics.ngrams import corpus_matches, ngram_totals
from jaxgen.metrics.segments import References

ORDER = CHRF.CHAR_ORDER
_ByOrder = Int[np.ndarray, "*batch orders"]


def characters(text: str, lowercase: bool) -> str:
    return "".join((text.lower() if lowercase else text).split())


def statistics(output: _ByOrder, reference: _ByOrder, matches: _ByOrder) -> Sums:
    """The n-grams of the output, those of the reference, and the matches, each by order."""
    return np.concatenate([output * (reference > 0), reference, matches], axis=-1, dtype=float)


class Chrf(Metric):
    """The F-score, with recall counting double, of the mean precision and the mean recall."""

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        lowercase = self.options.lowercase
        targets = [[characters(text, lowercase) for text in texts] for texts in references]

        def measure(segments: Sequence[int], hypotheses: Sequence[str]) -> Sums:
            """Each hypothesis meets each of its references, and keeps the best."""
            outputs, choices, bounds = [], [], [0]
            for segment, text in zip(segments, hypotheses, strict=True):
                outputs += [characters(text, lowercase)] * len(targets[segment])
                choices += targets[segment]
                bounds.append(len(choices))
            matches = corpus_matches(outputs, [[choice] for choice in choices], ORDER)
            rows = statistics(ngram_totals(outputs, ORDER), ngram_totals(choices, ORDER), matches)
            scores = self.score(rows)
            return rows[[start + scores[start:end].argmax() for start, end in pairwise(bounds)]]

        return SegmentMeasure(sacre.signature(CHRF(lowercase=lowercase), references), measure)

    def score(self, totals: Sums) -> ScoreArray:
        output, reference, matches = np.split(totals, 3, axis=-1)
        orders = ((output > 0) & (reference > 0)).sum(-1)
        precision = ratio(ratio(matches, output).sum(-1), orders)
        recall = ratio(ratio(matches, reference).sum(-1), orders)
        weight = CHRF.BETA**2
        return 100 * ratio((1 + weight) * precision * recall, weight * precision + recall)
