"""Lines of any length, as a few fixed shapes for the compiled search, and back into order."""

import itertools
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from jaxgen import hosts
from jaxgen.decoding import platforms

SPARE_PADDING = 4096  # positions that cost less to search than a program does to load
_SHORTEST = 32
_QUEUE = 16  # lines that wait for each slot, so that few slots idle at the end of a chunk
_ROWS = 160
_WAITING_BYTES = 1 << 28
_LARGE = 16_000_000  # weights, past which compiling costs less than padding does


class Load(NamedTuple):
    """What a line asks of the machine.

    Attributes:
        rows: How many rows of the model it keeps busy.
        weights: How many the model has.
        token_bytes: What each of its source's tokens takes while it waits for a slot.
        spare_padding: How many more positions are worth padding, to save one more shape.
    """

    rows: int
    weights: int = 0
    token_bytes: int = 4
    spare_padding: int = 0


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


def map_chunks(work: Callable[[Chunk], Any], lengths: Sequence[int], load: Load) -> list[Any]:
    """Each line's row of the pytree that `work` gives for its chunk, in the order of `lengths`.

    All hosts make this call together.
    """
    platform = platforms.current()

    def run(placed: tuple[Any, Chunk]) -> dict[int, Any]:
        device, chunk = placed
        with jax.default_device(device), platforms.using(platform):
            leaves, structure = jax.tree.flatten(jax.device_get(work(chunk)))
        lines = (jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True))
        return dict(zip(chunk.places, lines, strict=False))

    with ThreadPoolExecutor(_workers()) as pool:
        parts = pool.map(run, spread(lengths, load))
        results = hosts.merge({place: row for part in parts for place, row in part.items()})
    return [results[place] for place in range(len(lengths))]


def spread(lengths: Sequence[int], load: Load) -> Iterator[tuple[Any, Chunk]]:
    """This host's chunks, each with its device.

    Searches end at different steps, so devices take whole chunks, and never wait for each other.
    """
    own = hosts.own_share(len(lengths))
    chunks = plan([lengths[place] for place in own], load)
    devices = jax.local_devices() if jax.local_device_count() > 1 else [None]
    for device, chunk in zip(itertools.cycle(devices), chunks):
        yield device, chunk._replace(places=[own[place] for place in chunk.places])


def plan(lengths: Sequence[int], load: Load) -> Iterator[Chunk]:
    """Lengths are rounded up, and each has few sizes, so that few shapes ever compile."""
    if not platforms.current().cheap_loops:
        cut, rounded = _without_refills, _power_of_two
    elif load.weights < _LARGE:
        cut, rounded = _with_refills, _power_of_two
    else:
        cut, rounded = _for_large_model, _rounded
    for length, places in _by_padded_length(lengths, rounded, load).items():
        yield from cut(places, length, load)


def _by_padded_length(
    lengths: Sequence[int], rounded: Callable, load: Load
) -> dict[int, list[int]]:
    """Longest first. A few lines join longer ones, where that is cheaper than another program."""

    def padded(place: int) -> int:
        return rounded(max(_SHORTEST, lengths[place]))

    groups: dict[int, list[int]] = {}
    longest_first = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    for length, alike in itertools.groupby(longest_first, padded):
        places, longer = list(alike), min(groups, default=length)
        joins = len(places) * (longer - length) <= SPARE_PADDING + load.spare_padding
        groups.setdefault(longer if joins else length, []).extend(places)
    return groups


def _with_refills(places: list[int], length: int, load: Load) -> Iterator[Chunk]:
    # Rows enough to keep the products efficient; positions few enough to keep memory small.
    most = max(1, min(64, _ROWS // load.rows, 4096 // length))
    slots = next((n for n in (1, most // 4) if len(places) <= 4 * n), most)
    return _shares(places, slots * _QUEUE, length, slots, fewest=2 * slots)


def _for_large_model(places: list[int], length: int, load: Load) -> Iterator[Chunk]:
    """Every step reads all the weights, so even a few lines are searched side by side."""
    share = _rounded(math.ceil(len(places) / _workers()))
    share += share * load.rows == 1  # XLA's int8 and bfloat16 take longer for one row than two.
    slots = max(1, min(share, 32, _ROWS // load.rows, 4096 // length))
    fitting = max(slots, _WAITING_BYTES // (length * load.token_bytes))
    size = slots if share <= slots else min(slots * _QUEUE, fitting)
    return _shares(places, size, length, slots, fewest=1)


def _shares(places: list[int], size: int, length: int, slots: int, fewest: int) -> Iterator[Chunk]:
    """Equal shares, as many for each worker, unless each would have under `fewest` lines."""
    count = _workers() * math.ceil(len(places) / (size * _workers()))
    count = min(count, math.ceil(len(places) / fewest))
    for first in range(count):  # Dealt back and forth, so that the first has no more than the last.
        there, back = (range(n, len(places), 2 * count) for n in (first, 2 * count - 1 - first))
        yield Chunk([places[n] for n in sorted([*there, *back])], size, length, slots)


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _rounded(count: int) -> int:
    """Up to the next of 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on."""
    step = 1 << max((count - 1).bit_length() - 2, 0)
    return -(-count // step) * step


def _without_refills(places: list[int], length: int, load: Load) -> Iterator[Chunk]:
    """On an accelerator, refilling one slot takes longer than leaving hundreds idle."""
    most = max(1, min(1024, 8192 // load.rows, (1 << 17) // length))
    size = next((n for n in (most // 64, most // 8) if len(places) <= n), most)
    for start in range(0, len(places), size):
        yield Chunk(places[start : start + size], size, length, size)


def _workers() -> int:
    """A step's operations are too small for a CPU's cores to share, so each takes whole chunks.

    An accelerator gets two, so that it searches one chunk while Python packs or unpacks another.
    """
    if not platforms.current().is_host:
        return 2 * jax.local_device_count()
    return max(usable_cores(), jax.local_device_count())


def usable_cores() -> int:
    """Those that this process may run on. Only Linux can restrict them."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
