"""Training pairs as ids on disk, mapped into memory, so a corpus may be larger than memory."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Int

SOURCE, TARGET = 0, 1


class TokenCache:
    """`ids` holds each source followed by its target, and `lengths` where they part."""

    def __init__(self, folder: Path) -> None:
        self._ids = np.memmap(folder / "ids.int32", np.int32, "r")
        self.lengths: Int[np.ndarray, "pairs 2"] = np.fromfile(
            folder / "lengths.int32", np.int32
        ).reshape(-1, 2)
        self._ends = self.lengths.cumsum(dtype=np.int64).reshape(-1, 2)

    @staticmethod
    def write(folder: Path, pairs: Iterable[tuple[list[int], list[int]]]) -> None:
        with (
            (folder / "ids.int32").open("wb") as ids,
            (folder / "lengths.int32").open("wb") as lengths,
        ):
            for chunk in chunks(pairs, 10_000):
                sides = list(itertools.chain.from_iterable(chunk))
                ids.write(np.fromiter(itertools.chain.from_iterable(sides), np.int32).tobytes())
                lengths.write(np.fromiter(map(len, sides), np.int32).tobytes())

    def padded(
        self, pairs: Int[np.ndarray, "rows"], side: int, length: int
    ) -> Int[np.ndarray, "rows length"]:
        """One side of the given pairs, padded with zeros."""
        lengths = self.lengths[pairs, side, None]
        real = np.arange(length) < lengths
        places = self._ends[pairs, side, None] - lengths + np.arange(length)
        return np.where(real, self._ids[np.where(real, places, 0)], 0)


def chunks[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(itertools.islice(iterator, size)):
        yield chunk
