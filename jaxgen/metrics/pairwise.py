"""Sentence chrF or BLEU of every candidate against every reference, for minimum Bayes risk."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxgen.data.texts import clean_texts
from jaxgen.errors import unknown_name
from jaxgen.metrics import bleu, chrf, sacre
from jaxgen.metrics.ngrams import Symbols, ngram_totals, numbered, pairwise_matches
from jaxgen.metrics.registry import get

UTILITIES = ("chrf", "bleu")
_PAIRS_AT_ONCE = 2048  # So that the formula's temporaries stay in the processor's cache.


def pairwise(
    name: str, candidates: Iterable[str], references: Iterable[str], **options: Any
) -> Float[np.ndarray, "candidates references"]:
    """sacreBLEU's `sentence_chrf` or `sentence_bleu` of each pair, from 0 to 100.

    >>> pairwise("bleu", ["a dog runs", "no"], ["a dog runs"]).round().tolist()
    [[100.0], [0.0]]
    """
    if name not in UTILITIES:
        raise unknown_name("utility", name, UTILITIES)
    metric = get(name, **options)
    candidates = list(clean_texts(candidates, "candidates"))
    references = list(clean_texts(references, "references"))
    if not candidates or not references:
        return np.zeros((len(candidates), len(references)))
    distinct, numbers = numbered([*candidates, *references])
    rows, candidate_rows = np.unique(numbers[: len(candidates)], return_inverse=True)
    columns, reference_columns = np.unique(numbers[len(candidates) :], return_inverse=True)

    texts: Sequence[Symbols]
    if name == "chrf":
        orders, statistics = chrf.ORDER, chrf.statistics
        texts = [chrf.characters(text, metric.options.lowercase) for text in distinct]
    else:
        orders, statistics = bleu.ORDER, bleu.statistics
        tokenizer = sacre.tokenizer_name(metric.options, [[text] for text in distinct], "13a")
        texts = list(map(sacre.splitter(tokenizer, metric.options.lowercase), distinct))

    totals = ngram_totals(texts, orders)
    matches = np.moveaxis(pairwise_matches(texts, rows, columns, orders), 0, -1)
    counts = np.broadcast_arrays(totals[rows, None], totals[columns], matches)
    scores = np.empty(matches.shape[:2])
    step = max(1, _PAIRS_AT_ONCE // len(columns))
    for block in (slice(start, start + step) for start in range(0, len(rows), step)):
        scores[block] = metric.segment_scores(statistics(*(part[block] for part in counts)))
    return scores[candidate_rows[:, None], reference_columns]
