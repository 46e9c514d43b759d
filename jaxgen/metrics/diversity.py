"""How a source's outputs differ from each other, and how much each repeats itself. In percent.

They count BLEU's tokens. The references only tell which tokenizer fits the script.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxgen.errors import InputError
from jaxgen.metrics import bleu, sacre
from jaxgen.metrics.base import Measure, Metric, SegmentMeasure, Statistics
from jaxgen.metrics.ngrams import matches_within, ngram_totals
from jaxgen.metrics.segments import NBest, References

Words = list[str]


class Diversity(Metric):
    """A mean over the sources of a figure of all their outputs."""

    reads_lists = True
    reads_references = False

    def figures(self, lists: list[list[Words]]) -> list[float | None]:
        """One for each source, or None where it has none."""
        raise NotImplementedError

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        tokenizer = sacre.tokenizer_name(self.options, references, default="13a")
        split = sacre.splitter(tokenizer, self.options.lowercase)

        def measure(segments: Sequence[int], lists: Sequence[Any]) -> list[tuple[float, bool]]:
            lists = [[texts] if isinstance(texts, str) else texts for texts in lists]
            found = self.figures([list(map(split, texts)) for texts in lists])
            return [(figure or 0, figure is not None) for figure in found]

        described = sacre.bleu(tokenizer).tokenizer_signature
        return SegmentMeasure(f"case:{self.options.case}|tok:{described}", measure)

    def list_statistics(self, lists: NBest, measure: Measure) -> Statistics:
        return measure(list(enumerate(map(tuple, lists))))

    @property
    def order(self) -> int:
        return int(self.name.partition("-")[2] or 4)


class Distinct(Diversity):
    """The share of distinct n-grams among all those of a source's outputs (Li et al. 2016)."""

    def figures(self, lists: list[list[Words]]) -> list[float | None]:
        return [_distinct(outputs, self.order) for outputs in lists]


class Repetition(Diversity):
    """The share of an output's n-grams that it has had before (Welleck et al. 2020).

    An output too short for an n-gram repeats none.
    """

    higher_is_better = False

    def figures(self, lists: list[list[Words]]) -> list[float | None]:
        def repeated(output: Words) -> float:
            return 100 - (_distinct([output], self.order) or 100)

        return [sum(map(repeated, outputs)) / len(outputs) for outputs in lists]


class SelfBleu(Diversity):
    """An output's sentence BLEU against its source's other outputs (Zhu et al. 2018)."""

    higher_is_better = False

    def applies_to(self, lists: NBest) -> bool:
        return any(len(texts) > 1 for texts in lists)

    def list_statistics(self, lists: NBest, measure: Measure) -> Statistics:
        if not self.applies_to(lists):
            raise InputError(
                "self-bleu compares the outputs of one source, and each source has only one. "
                "Generate with -s samples=N or -s n_best=N, and --format jsonl."
            )
        return super().list_statistics(lists, measure)

    def figures(self, lists: list[list[Words]]) -> list[float | None]:
        return [_self_bleu(outputs).mean() if len(outputs) > 1 else None for outputs in lists]


def _distinct(outputs: list[Words], order: int) -> float | None:
    each = (zip(*(words[start:] for start in range(order)), strict=False) for words in outputs)
    ngrams = list(chain.from_iterable(each))
    return 100 * len(set(ngrams)) / len(ngrams) if ngrams else None


def _self_bleu(outputs: list[Words]) -> Float[np.ndarray, " outputs"]:
    metric, totals = bleu.Bleu(), ngram_totals(outputs, bleu.ORDER)
    closest = _closest_other(totals[:, 0])[:, None]
    matches = matches_within(outputs, bleu.ORDER)
    return metric.segment_scores(metric.from_counts(totals, closest, matches))


def _closest_other(lengths: Int[np.ndarray, " outputs"]) -> Float[np.ndarray, " outputs"]:
    """As in BLEU, the shorter of two that are as close."""
    padded = np.concatenate([[-np.inf], np.sort(lengths), [np.inf]])
    places = np.searchsorted(padded, lengths)
    below, above = padded[places - 1], padded[places + 1]
    return np.where(lengths - below <= above - lengths, below, above)
