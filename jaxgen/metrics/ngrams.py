"""Clipped n-gram matches, counted for many texts at once. The counts are sacreBLEU's.

Call the k-th occurrence of an n-gram in a text a feature of that text. The clipped number of
matches between two texts is then the number of features that they share.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

Symbols = Sequence[str]
"""A list of words, or a string of characters."""

_CHUNK_SYMBOLS = 2**15


class Features(NamedTuple):
    """For each n-gram found, the number of its text and of its feature, both from 0."""

    texts: Int[np.ndarray, " found"]
    features: Int[np.ndarray, " found"]


def numbered(items: Sequence[str]) -> tuple[list[str], Int[np.ndarray, " items"]]:
    """The distinct items, and each item's place among them."""
    places = {item: place for place, item in enumerate(dict.fromkeys(items))}
    return list(places), np.fromiter(map(places.__getitem__, items), np.int64, len(items))


def ngram_totals(texts: Sequence[Symbols], orders: int) -> Int[np.ndarray, "texts orders"]:
    return (np.array(list(map(len, texts)))[:, None] - np.arange(orders)).clip(min=0)


def corpus_matches(
    outputs: Sequence[Symbols], references: Sequence[Sequence[Symbols]], orders: int
) -> Int[np.ndarray, "outputs orders"]:
    """How many n-grams of each output its references hold, clipped to the most in any one."""
    # Sorting is fastest on arrays that fit the processor's cache, and memory stays bounded.
    sizes = [len(a) + sum(map(len, b)) for a, b in zip(outputs, references, strict=True)]
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // _CHUNK_SYMBOLS, prepend=-1))
    return np.concatenate(
        [
            _chunk_matches(outputs[start:end], references[start:end], orders)
            for start, end in pairwise([*starts, len(outputs)])
        ]
    )


def _chunk_matches(
    outputs: Sequence[Symbols], references: Sequence[Sequence[Symbols]], orders: int
) -> Int[np.ndarray, "outputs orders"]:
    segments = np.arange(len(outputs))
    groups = np.concatenate([segments, segments.repeat(list(map(len, references)))])
    matches = []
    for texts, features in _features([*outputs, *chain(*references)], groups, orders):
        in_output = texts < len(outputs)
        matched = in_output & (np.bincount(features)[features] > 1)
        matches.append(np.bincount(texts[matched], minlength=len(outputs)))
    return np.stack(matches, axis=1)


def matches_within(texts: Sequence[Symbols], orders: int) -> Int[np.ndarray, "texts orders"]:
    """`corpus_matches` of each text with all the others as its references, in linear time."""
    found = _features(texts, np.zeros(len(texts), np.int64), orders)
    shared = (owners[np.bincount(features)[features] > 1] for owners, features in found)
    return np.stack([np.bincount(owners, minlength=len(texts)) for owners in shared], axis=1)


def pairwise_matches(
    texts: Sequence[Symbols],
    rows: Int[np.ndarray, " rows"],
    columns: Int[np.ndarray, " columns"],
    orders: int,
) -> Int[np.ndarray, "orders rows columns"]:
    """The matches between `texts[row]` and `texts[column]`, for every row and column."""
    # Sets of features are bit strings. A product of 0/1 matrices would count the same, but BLAS's
    # threads stall it for many milliseconds whenever a model keeps the cores busy.
    matches = np.zeros((orders, len(rows), len(columns)), np.int32)
    found = _features(texts, np.zeros(len(texts), np.int64), orders)
    for shared, (owners, features) in zip(matches, found, strict=True):
        is_common = np.bincount(features) > 1
        keep = is_common[features]
        word, bit = np.divmod((is_common.cumsum() - 1)[features[keep]], 64)
        bits = np.zeros((word.max(initial=0) + 1, len(texts)), np.uint64)
        np.add.at(bits, (word, owners[keep]), np.uint64(1) << bit.astype(np.uint64))
        for of_rows, of_columns in zip(bits[:, rows, None], bits[:, columns], strict=True):
            shared += np.bitwise_count(of_rows & of_columns)
    return np.where(rows[:, None] == columns, ngram_totals(texts, orders).T[:, rows, None], matches)


def mean_matches(
    texts: Sequence[Symbols], shares: Float[np.ndarray, " texts"], orders: int
) -> Float[np.ndarray, "texts orders"]:
    """Each text's matches with all the texts, weighted by their `shares`, in linear time."""
    matches = shares[:, None] * ngram_totals(texts, orders)  # With itself.
    found = _features(texts, np.zeros(len(texts), np.int64), orders)
    for column, (owners, features) in zip(matches.T, found, strict=True):
        in_others = np.bincount(features, shares[owners])[features] - shares[owners]
        column += np.bincount(owners, in_others, len(texts))
    return matches


def _features(
    texts: Sequence[Symbols], groups: Int[np.ndarray, " texts"], orders: int
) -> Iterator[Features]:
    """The features of each order. Only texts of one group can have a feature in common.

    An n-gram that starts with a shorter one found just once can match nothing, and is left out.
    """
    if isinstance(texts[0], str):
        joined = "".join(texts).encode("utf-32-le", "surrogatepass")  # type: ignore[arg-type]
        symbols = np.frombuffer(joined, np.uint32).astype(np.int64)
    else:
        _, symbols = numbered(list(chain.from_iterable(texts)))
    alphabet = symbols.max(initial=0) + 1
    lengths = list(map(len, texts))
    owners = np.repeat(np.arange(len(texts)), lengths)
    ends = np.cumsum(lengths)[owners]
    starts, prefixes = np.arange(len(symbols)), groups[owners]
    for order in range(1, orders + 1):
        # An n-gram is numbered from the number of its first n - 1 symbols, and its last symbol.
        ngrams = prefixes * alphabet + symbols[starts + order - 1]
        ranking = np.argsort(ngrams, kind="stable")
        starts = starts[ranking]
        holders, places = owners[starts], np.arange(len(starts))
        new_ngram = _run_starts(ngrams[ranking])
        prefixes = np.maximum.accumulate(places * new_ngram)
        occurrence = places - np.maximum.accumulate(places * (new_ngram | _run_starts(holders)))
        yield Features(holders, prefixes + occurrence)
        goes_on = (starts + order < ends[starts]) & (np.bincount(prefixes)[prefixes] > 1)
        starts, prefixes = starts[goes_on], prefixes[goes_on]


def _run_starts(values: np.ndarray) -> np.ndarray:
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes
