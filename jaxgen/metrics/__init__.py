"""Scores for generated text, with intervals and paired tests. Only BERTScore imports jax.

>>> round(corpus_score("chrf", ["A dog runs."], [["A dog runs.", "A dog is running."]]))
100
"""

from jaxgen.metrics.base import Metric, Scorer
from jaxgen.metrics.options import Options
from jaxgen.metrics.registry import NAMES, MetricLike, corpus_score, default_metrics, get, get_all

__all__ = [
    "NAMES",
    "Metric",
    "MetricLike",
    "Options",
    "Scorer",
    "corpus_score",
    "default_metrics",
    "get",
    "get_all",
]
