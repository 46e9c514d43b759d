"""chrF (Popović 2015) from sacreBLEU's counts.

A segment's statistics are, for each order of character n-grams, the number in the output, the
number in its best reference, and the number that match.
"""

from sacrebleu.metrics import CHRF

from jaxgen.metrics import sacre
from jaxgen.metrics.base import Metric, Prepared, References, Scores, Totals, ratio

ORDER = CHRF.CHAR_ORDER


class Chrf(Metric):
    """The F-score, with recall counting double, of the mean precision and the mean recall."""

    def prepare(self, references: References) -> Prepared:
        return sacre.prepare(CHRF(lowercase=self.options.lowercase), references)

    def score(self, totals: Totals) -> Scores:
        output, reference, matches = totals[..., 0::3], totals[..., 1::3], totals[..., 2::3]
        orders = ((output > 0) & (reference > 0)).sum(-1)
        precision = ratio(ratio(matches, output).sum(-1), orders)
        recall = ratio(ratio(matches, reference).sum(-1), orders)
        weight = CHRF.BETA**2
        return 100 * ratio((1 + weight) * precision * recall, weight * precision + recall)
