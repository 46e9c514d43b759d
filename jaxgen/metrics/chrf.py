"""chrF and chrF++ (Popović 2015, 2017), with sacreBLEU's defaults, statistics and signature."""

import string
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from sacrebleu.metrics import CHRF

from jaxgen.metrics import sacre
from jaxgen.metrics.base import ScoreArray, SegmentMeasure, Sums, ratio
from jaxgen.metrics.ngram_metric import ByOrder, Layers, NgramMetric, layer_totals
from jaxgen.metrics.ngrams import corpus_matches
from jaxgen.metrics.segments import References

ORDER = CHRF.CHAR_ORDER


class Chrf(NgramMetric):
    """The F-score, with recall counting double, of the mean precision and the mean recall."""

    orders = ORDER
    word_orders = 0

    def symbols(self, texts: Sequence[str]) -> list[str]:
        return [
            "".join((text.lower() if self.options.lowercase else text).split()) for text in texts
        ]

    def layers(self, texts: Sequence[str]) -> Layers:
        if not self.word_orders:
            return super().layers(texts)
        words = [_words(text.lower() if self.options.lowercase else text) for text in texts]
        return [*super().layers(texts), (words, self.word_orders)]

    def from_counts(self, output: ByOrder, reference: ByOrder, matches: ByOrder) -> Sums:
        """The n-grams of the output, those of the reference, and the matches, each by order."""
        return np.concatenate([output * (reference > 0), reference, matches], axis=-1, dtype=float)

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        def measure(segments: Sequence[int], hypotheses: Sequence[str]) -> Sums:
            """Each hypothesis meets each of its references, and keeps the best."""
            choices: list[str] = []
            outputs, bounds = [], [0]
            for segment, text in zip(segments, hypotheses, strict=True):
                outputs += [text] * len(references[segment])
                choices += references[segment]
                bounds.append(len(choices))
            ours, theirs = self.layers(outputs), self.layers(choices)
            matches = [
                corpus_matches(texts, [[one] for one in others], orders)
                for (texts, orders), (others, _) in zip(ours, theirs, strict=True)
            ]
            rows = self.from_counts(layer_totals(ours), layer_totals(theirs), np.hstack(matches))
            scores = self.score(rows)
            return rows[[start + scores[start:end].argmax() for start, end in pairwise(bounds)]]

        described = CHRF(lowercase=self.options.lowercase, word_order=self.word_orders)
        return SegmentMeasure(sacre.signature(described, references), measure)

    def score(self, totals: Sums) -> ScoreArray:
        output, reference, matches = np.split(totals, 3, axis=-1)
        orders = ((output > 0) & (reference > 0)).sum(-1)
        precision = ratio(ratio(matches, output).sum(-1), orders)
        recall = ratio(ratio(matches, reference).sum(-1), orders)
        weight = CHRF.BETA**2
        return 100 * ratio((1 + weight) * precision * recall, weight * precision + recall)


class ChrfPlusPlus(Chrf):
    """Single words and pairs of them count too."""

    word_orders = 2


def _words(text: str) -> list[str]:
    """A mark of punctuation is split from the end of a word, or else from its start."""

    def parts(word: str) -> list[str]:
        cut = -1 if word[-1] in string.punctuation else int(word[0] in string.punctuation)
        return [word[:cut], word[cut:]]

    return [part for word in text.split() for part in parts(word) if part]
