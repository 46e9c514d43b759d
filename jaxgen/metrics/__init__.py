"""Scores for generated text, with intervals and paired tests. Only BERTScore imports jax.

>>> round(corpus_score("chrf", ["A dog runs."], [["A dog runs.", "A dog is running."]]))
100
"""

from jaxgen.metrics.base import Metric, Options, Scorer
from jaxgen.metrics.registry import NAMES, corpus_score, get, get_all

__all__ = ["NAMES", "Metric", "Options", "Scorer", "corpus_score", "get", "get_all"]
