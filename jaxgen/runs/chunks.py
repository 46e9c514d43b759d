"""Lines of any length, as a few fixed shapes for the compiled search, and back into order."""

import itertools
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from jaxgen.runs import hosts

_SHORTEST = 32
_QUEUE = 16  # lines that wait for each slot, so that few slots idle at the end of a chunk
_MOST_WORKERS = 4  # each holds a search in memory


class Chunk(NamedTuple):
    """Lines of like length. Filler rows make up the size, and cost the search nothing."""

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
        return {
            place: structure.unflatten([leaf[row] for leaf in leaves])
            for row, place in enumerate(chunk.places)
        }

    with ThreadPoolExecutor(_workers()) as pool:
        own = list(pool.map(run, spread(lengths, rows)))
    results = {
        place: row for host in hosts.gather(own) for part in host for place, row in part.items()
    }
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
    by_length = defaultdict(list)
    for place in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        by_length[max(_SHORTEST, 1 << (lengths[place] - 1).bit_length())].append(place)
    # Rows enough to keep the products efficient; positions few enough to keep memory small.
    on_cpu = jax.default_backend() == "cpu"
    most_slots, most_rows, most_positions = (64, 160, 4096) if on_cpu else (4096, 8192, 1 << 17)
    workers = _workers()
    for length, places in by_length.items():
        most = max(1, min(most_slots, most_rows // rows, most_positions // length))
        slots = next((n for n in (1, most // 4) if len(places) <= 4 * n), most)
        size = slots * _QUEUE
        # Equal shares, as many for each worker, unless they would be too small to fill the slots.
        count = workers * math.ceil(len(places) / (size * workers))
        count = min(count, math.ceil(len(places) / (2 * slots)))
        for start in range(count):
            yield Chunk(places[start::count], size, length, slots)


def _workers() -> int:
    """A step's operations are too small for a CPU's cores to share, so each takes whole chunks."""
    cores = min(os.cpu_count() or 1, _MOST_WORKERS) if jax.default_backend() == "cpu" else 1
    return max(cores, jax.local_device_count())
