"""The score that an n-best list would get if its best output were always chosen."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxgen.errors import InputError
from jaxgen.metrics.base import Measure, Metric, ScoreArray, SegmentMeasure, Statistics, Sums
from jaxgen.metrics.segments import NBest, References


class Oracle(Metric):
    """The corpus score of the outputs with the best segment scores. The earlier wins a tie.

    With a `depth`, only so many of each list count, as in top-5 accuracy.
    """

    reads_lists = True

    def __init__(self, metric: Metric, depth: int | None = None) -> None:
        if metric.reads_lists:
            raise InputError(f"{metric.name} reads all of a source's outputs, so it has no oracle.")
        prefix = f"top-{depth}" if depth else "oracle"
        super().__init__(f"{prefix}-{metric.name}", metric.options)
        self.depth = depth
        self.metric, self.identity, self.decimals = metric, metric.identity, metric.decimals
        self.higher_is_better, self.max_words = metric.higher_is_better, metric.max_words

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        return self.metric.prepare(references, sources)

    def list_statistics(self, lists: NBest, measure: Measure) -> Statistics:
        lists = [texts[: self.depth] for texts in lists]
        rows = measure([(segment, text) for segment, texts in enumerate(lists) for text in texts])
        gains = self.segment_scores(rows) * self.direction
        starts = np.cumsum([0, *map(len, lists[:-1])])
        return rows[starts + [part.argmax() for part in np.split(gains, starts[1:])]]

    def score(self, totals: Sums) -> ScoreArray:
        return self.metric.score(totals)

    def segment_scores(self, statistics: Statistics) -> Float[np.ndarray, " segments"]:
        return self.metric.segment_scores(statistics)

    def details(self, totals: Float[np.ndarray, " statistic"]) -> dict[str, float | list[float]]:
        return self.metric.details(totals)
