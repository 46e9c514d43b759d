"""Scores for generated text, with intervals and paired tests. Only BERTScore imports jax.

>>> round(corpus_score("chrf", ["A dog runs."], [["A dog runs.", "A dog is running."]]))
100
"""

from jaxgen.metrics.base import Metric, Scorer
from jaxgen.metrics.options import Options
from jaxgen.metrics.oracle import Oracle
from jaxgen.metrics.registry import (
    DIVERSITY,
    NAMES,
    MetricLike,
    corpus_score,
    default_metrics,
    get,
    get_all,
)

__all__ = [
    "DIVERSITY",
    "NAMES",
    "Metric",
    "MetricLike",
    "Options",
    "Oracle",
    "Scorer",
    "corpus_score",
    "default_metrics",
    "get",
    "get_all",
]
