"""Lines of any length, as a few fixed shapes for the compiled search, and back into order."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from jaxgen import hosts

SPARE_PADDING = 4096  # positions that cost less to search than a program does to load
_SHORTEST = 32
_QUEUE = 16  # lines that wait for each slot, so that few slots idle at the end of a chunk
_MOST_WORKERS = 4  # each holds a search in memory


class Chunk(NamedTuple):
    """Lines of like length. Filler rows make up the size. With refills, they cost nothing."""

    places: list[int]
    size: int
    length: int
    slots: int

    def pad(self, rows: Sequence[Sequence[int]], pad_id: int) -> Int[np.ndarray, "size length"]:
        padded = np.full((self.size, self.length), pad_id, np.int32)
        for row, place in enumerate(self.places):
            padded[row, : len(rows[place])] = rows[place]
        return padded

    def take(self, values: Sequence[int]) -> Int[np.ndarray, " size"]:
        """One number for each row, and zero for the filler."""
        taken = np.zeros(self.size, np.int32)
        taken[: len(self.places)] = [values[place] for place in self.places]
        return taken


def map_chunks(work: Callable[[Chunk], Any], lengths: Sequence[int], rows: int) -> list[Any]:
    """Each line's row of the pytree that `work` gives for its chunk, in the order of `lengths`.

    `rows` is how many rows of the model each line keeps busy. All hosts make this call together.
    """

    def run(placed: tuple[Any, Chunk]) -> dict[int, Any]:
        device, chunk = placed
        with jax.default_device(device):
            leaves, structure = jax.tree.flatten(jax.device_get(work(chunk)))
        lines = (jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True))
        return dict(zip(chunk.places, lines, strict=False))

    with ThreadPoolExecutor(_workers()) as pool:
        parts = pool.map(run, spread(lengths, rows))
        results = hosts.merge({place: row for part in parts for place, row in part.items()})
    return [results[place] for place in range(len(lengths))]


def spread(lengths: Sequence[int], rows: int) -> Iterator[tuple[Any, Chunk]]:
    """This host's chunks, each with its device.

    Searches end at different steps, so devices take whole chunks, and never wait for each other.
    """
    own = hosts.own_share(len(lengths))
    chunks = plan([lengths[place] for place in own], rows)
    devices = jax.local_devices() if jax.local_device_count() > 1 else [None]
    for device, chunk in zip(itertools.cycle(devices), chunks):
        yield device, chunk._replace(places=[own[place] for place in chunk.places])


def plan(lengths: Sequence[int], rows: int) -> Iterator[Chunk]:
    """Lengths are powers of two and each has up to three sizes, so few shapes ever compile."""
    cut = _with_refills if jax.default_backend() == "cpu" else _without_refills
    for length, places in _by_padded_length(lengths).items():
        yield from cut(places, length, rows)


def _by_padded_length(lengths: Sequence[int]) -> dict[int, list[int]]:
    """Longest first. A few lines join longer ones, where that is cheaper than another program."""

    def padded(place: int) -> int:
        return max(_SHORTEST, 1 << (lengths[place] - 1).bit_length())

    groups: dict[int, list[int]] = {}
    longest_first = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    for length, alike in itertools.groupby(longest_first, padded):
        places, longer = list(alike), min(groups, default=length)
        joins = len(places) * (longer - length) <= SPARE_PADDING
        groups.setdefault(longer if joins else length, []).extend(places)
    return groups


def _with_refills(places: list[int], length: int, rows: int) -> Iterator[Chunk]:
    # Rows enough to keep the products efficient; positions few enough to keep memory small.
    most = max(1, min(64, 160 // rows, 4096 // length))
    slots = next((n for n in (1, most // 4) if len(places) <= 4 * n), most)
    size, workers = slots * _QUEUE, _workers()
    # Equal shares, as many for each worker, unless they would be too small to fill the slots.
    count = workers * math.ceil(len(places) / (size * workers))
    count = min(count, math.ceil(len(places) / (2 * slots)))
    for start in range(count):
        yield Chunk(places[start::count], size, length, slots)


def _without_refills(places: list[int], length: int, rows: int) -> Iterator[Chunk]:
    """On an accelerator, refilling one slot takes longer than leaving hundreds idle."""
    most = max(1, min(1024, 8192 // rows, (1 << 17) // length))
    size = next((n for n in (most // 64, most // 8) if len(places) <= n), most)
    for start in range(0, len(places), size):
        yield Chunk(places[start : start + size], size, length, size)


def _workers() -> int:
    """A step's operations are too small for a CPU's cores to share, so each takes whole chunks.

    An accelerator gets two, so that it searches one chunk while Python packs or unpacks another.
    """
    if jax.default_backend() != "cpu":
        return 2 * jax.local_device_count()
    return max(min(os.cpu_count() or 1, _MOST_WORKERS), jax.local_device_count())
