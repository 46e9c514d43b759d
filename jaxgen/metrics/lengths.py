"""Segments grouped by the length of their sources."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxgen.errors import InputError, argument

Edges = str | Sequence[int] | None
"""The longest source of each group but the last, as `[10, 20]` or `"10,20"`."""


def length_groups(sources: Sequence[str], edges: Edges = None) -> dict[str, Int[np.ndarray, " _"]]:
    """Each group's name and segments, by default for the quartiles. Empty groups are left out.

    A length counts words between spaces; or characters, if most sources are a single such word
    in each column.

    >>> length_groups(["a b", "a b c d e", "a b c", "a b c d"], edges=[3])
    {'2-3 words': array([0, 2]), '4-5 words': array([1, 3])}
    """
    lengths, unit = np.array([len(source.split()) for source in sources]), "words"
    if np.median([len(source.replace("\t", "").split()) for source in sources]) <= 1:
        lengths, unit = np.array([len(source.strip()) for source in sources]), "characters"
    ends = np.quantile(lengths, [0.25, 0.5, 0.75]) if edges is None else _numbers(edges)
    places = np.searchsorted(ends, lengths)
    groups = (np.flatnonzero(places == place) for place in np.unique(places))
    return {f"{_span(lengths[group])} {unit}": group for group in groups}


def _numbers(edges: str | Sequence[int]) -> np.ndarray:
    texts = edges.split(",") if isinstance(edges, str) else list(map(str, np.ravel(edges)))
    if not all(text.strip().isdecimal() for text in texts):
        raise InputError(f"Give {argument('length_edges')} whole numbers, as in 10,20,30.")
    return np.sort(np.array(texts, float))


def _span(lengths: Int[np.ndarray, " _"]) -> str:
    return "-".join(map(str, sorted({lengths.min(), lengths.max()})))
