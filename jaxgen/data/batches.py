"""Token-budget batches. Each is a function of the seed and its number, so resuming is exact."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, UInt32

from jaxgen.data.shapes import choose_shapes
from jaxgen.data.tokens import SOURCE, TARGET, TokenCache

_MOST_POSITIONS = 12  # per budgeted token; bounds memory when sources are far longer than targets


class PairBatch(NamedTuple):
    """`lengths` tells padding from tokens: a source's and a target's, and 0 in filler rows."""

    source: Int[np.ndarray, "*trials rows source"]
    target: Int[np.ndarray, "*trials rows target"]
    dropout_seeds: UInt32[np.ndarray, "*trials rows"]
    lengths: Int[np.ndarray, "*trials rows 2"]


class _Bucket(NamedTuple):
    pairs: Int[np.ndarray, "pairs"]
    shape: tuple[int, int]
    batches: int


class Batches:
    """Every pair once an epoch, in batches of about `batch_tokens` real target tokens."""

    def __init__(self, tokens: TokenCache, batch_tokens: int, most_shapes: int) -> None:
        self._tokens = tokens
        self._buckets = []
        shapes, shape_of_pair = choose_shapes(tokens.lengths, most_shapes)
        for index, (source, target) in enumerate(shapes.tolist()):
            pairs = np.flatnonzero(shape_of_pair == index)
            weight = max(
                tokens.lengths[pairs, TARGET].sum(),
                len(pairs) * (source + target) / _MOST_POSITIONS,
            )
            batches = int(np.clip(round(weight / batch_tokens), 1, len(pairs)))
            self._buckets.append(_Bucket(pairs, (source, target), batches))
        self.per_epoch = sum(bucket.batches for bucket in self._buckets)

    def stream(self, seed: int, start: int = 0) -> Iterator[PairBatch]:
        """Batches without end, from the one numbered `start`."""
        first_epoch, skipped = divmod(start, self.per_epoch)
        for epoch in itertools.count(first_epoch):
            yield from self._epoch(seed, epoch, skipped if epoch == first_epoch else 0)

    def _epoch(self, seed: int, epoch: int, start: int) -> Iterator[PairBatch]:
        random = np.random.default_rng([seed, epoch])
        shuffled = [random.permutation(bucket.pairs) for bucket in self._buckets]
        dropout_seeds = random.integers(2**32, size=len(self._tokens.lengths), dtype=np.uint32)
        # The order of shapes ignores the seed, so runs that differ in seed can train as one.
        sizes = [bucket.batches for bucket in self._buckets]
        turns = [(index, turn) for index, size in enumerate(sizes) for turn in range(size)]
        for index, turn in np.random.default_rng(epoch).permutation(turns)[start:]:
            _, shape, batches = self._buckets[index]
            pairs = shuffled[index][turn::batches]
            batch = PairBatch(
                self._tokens.padded(pairs, SOURCE, shape[SOURCE]),
                self._tokens.padded(pairs, TARGET, shape[TARGET]),
                dropout_seeds[pairs],
                self._tokens.lengths[pairs],
            )
            yield with_rows(batch, -(-len(shuffled[index]) // batches))


def with_rows(batch: PairBatch, rows: int) -> PairBatch:
    """The batch, with filler rows to make up the number."""
    filler = rows - len(batch.source)
    return PairBatch(*(np.pad(part, [(0, filler)] + [(0, 0)] * (part.ndim - 1)) for part in batch))
