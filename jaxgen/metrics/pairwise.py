"""The segment score of every candidate against every reference."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxgen.data.texts import clean_texts
from jaxgen.metrics.base import PairScores, numbers
from jaxgen.metrics.registry import MetricLike, get


def pairwise(
    name: MetricLike,
    candidates: Iterable[str],
    references: Iterable[str],
    source: str | None = None,
    **options: Any,
) -> PairScores:
    """For chrF and BLEU, these are sacreBLEU's `sentence_chrf` and `sentence_bleu`.

    >>> pairwise("bleu", ["a dog runs", "no"], ["a dog runs"]).round().tolist()
    [[100.0], [0.0]]
    """
    metric = get(name, **options)
    candidates = list(clean_texts(candidates, "candidates"))
    references = list(clean_texts(references, "references"))
    shape = len(candidates), len(references)
    if 0 in shape:
        return np.zeros(shape)
    return numbers(metric.pairwise(candidates, references, source), metric, shape)
