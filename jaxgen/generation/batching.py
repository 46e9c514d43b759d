"""Lines of any length, as a few fixed shapes for the compiled search, and back into order."""

import functools
import itertools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int
from numpy.lib.stride_tricks import sliding_window_view

from jaxgen import hosts
from jaxgen.decoding import platforms

SPARE_PADDING = 4096  # positions that cost less to search than a program does to load
_SHORTEST = 32  # padded length
_QUEUE = 16  # lines that wait for each slot, so that few slots idle at the end of a chunk
_ROWS = 160  # hypotheses in one step on a CPU
_WAITING_BYTES = 1 << 28  # for the encoded sources of one chunk
_LARGE = 16_000_000  # weights, past which compiling costs less than padding does
_SHARDED = threading.Lock()  # Devices that start two programs in different orders wait forever.

Lengths = Sequence[int] | Int[np.ndarray, " lines"]
Places = Int[np.ndarray, " lines"]


class Load(NamedTuple):
    """What a line asks of the machine.

    Attributes:
        rows: How many rows of the model it keeps busy.
        weights: How many the model has.
        token_bytes: What each of its source's tokens takes while it waits for a slot.
        spare_padding: How many more positions are worth padding, to save one more shape.
        devices: Those that take chunks in turn. None stands for wherever the model lies.
        is_sharded: Each chunk's program runs on several devices.
        fitting: How many searches a device has memory for, given their sources' length.
    """

    rows: int
    weights: int = 0
    token_bytes: int = 4
    spare_padding: int = 0
    devices: Sequence[Any] = (None,)
    is_sharded: bool = False
    fitting: Callable[[int], int] = lambda length: sys.maxsize


class Ragged:
    """Lines of ids, also end to end in one array, so that no chunk has to loop over its lines."""

    def __init__(self, lines: Sequence[Sequence[int]]) -> None:
        self.lines, self.lengths = lines, np.fromiter(map(len, lines), int, len(lines))
        self.starts = self.lengths.cumsum() - self.lengths
        self.tokens = np.fromiter(itertools.chain.from_iterable(lines), np.int32)


class Chunk(NamedTuple):
    """Lines of like length. Filler rows make up the size. With refills, they cost nothing."""

    places: Places
    size: int
    length: int
    slots: int
    device: Any = None

    def pad(self, rows: Ragged, pad_id: int) -> Int[np.ndarray, "size length"]:
        onward = sliding_window_view(np.pad(rows.tokens, (0, self.length)), self.length)
        is_real = np.arange(self.length, dtype=np.int32) < self.take(rows.lengths)[:, None]
        return np.where(is_real, onward[self.take(rows.starts)], np.int32(pad_id))

    def take(self, values: Sequence[int] | np.ndarray) -> Int[np.ndarray, " size"]:
        """One number for each row, and zero for the filler."""
        taken = np.zeros(self.size, np.int32)
        taken[: len(self.places)] = np.take(values, self.places)
        return taken


class Results(Sequence):
    """A pytree for each line, in the order of the lines, held as one stack for each chunk."""

    def __init__(self, stacks: Iterable[tuple[Places, Any]]) -> None:
        self.stacks = list(stacks)

    def __len__(self) -> int:
        return sum(len(places) for places, _ in self.stacks)

    def __getitem__(self, index: Any) -> Any:
        return self._lines[index]

    def convert(self, function: Callable[[Any, Places], Iterable]) -> list[Any]:
        """Each line's item of `function(stack, places)`. It is much faster than going by lines."""
        found: list[Any] = [None] * len(self)
        for places, stack in self.stacks:
            for place, item in zip(places.tolist(), function(stack, places), strict=True):
                found[place] = item
        return found

    @functools.cached_property
    def _lines(self) -> list[Any]:
        def unstack(stack: Any, _: Any) -> Iterable:
            leaves, structure = jax.tree.flatten(stack)
            return (jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True))

        return self.convert(unstack)


def map_chunks(work: Callable[[Chunk], Any], lengths: Lengths, load: Load) -> Results:
    """Each line's row of the pytree that `work` gives for its chunk. All hosts call it together."""
    platform = platforms.current()

    def run(chunk: Chunk) -> tuple[np.ndarray, Any]:
        with platforms.using(platform):
            stack = run_chunk(work, chunk, load)
        return chunk.places, jax.tree.map(lambda leaf: leaf[: len(chunk.places)], stack)

    with ThreadPoolExecutor(_workers()) as pool:
        own = {int(pair[0][0]): pair for pair in pool.map(run, spread(lengths, load))}
    return Results(hosts.merge(own).values())


def run_chunk(work: Callable[[Chunk], Any], chunk: Chunk, load: Load) -> Any:
    with jax.default_device(chunk.device), _SHARDED if load.is_sharded else nullcontext():
        return jax.device_get(work(chunk))


def spread(lengths: Lengths, load: Load) -> Iterator[Chunk]:
    """This host's chunks, each with its device.

    Searches end at different steps, so devices take whole chunks, and never wait for each other.
    """
    share = hosts.own_share(len(lengths))
    own = np.arange(share.start, share.stop, share.step)
    for device, chunk in zip(itertools.cycle(load.devices), plan(np.take(lengths, own), load)):
        yield chunk._replace(places=own[chunk.places], device=device)


def plan(lengths: Lengths, load: Load) -> Iterator[Chunk]:
    """Lengths are rounded up, and each has few sizes, so that few shapes ever compile."""
    if not platforms.current().cheap_loops:
        cut, rounded = _for_accelerator, power_of_two
    elif load.weights < _LARGE:
        cut, rounded = _for_small_model, power_of_two
    else:
        cut, rounded = _for_large_model, _rounded
    for length, places in _by_padded_length(np.asarray(lengths, int), rounded, load).items():
        yield from cut(places, length, load)


def _by_padded_length(
    lengths: Int[np.ndarray, " lines"], rounded: Callable, load: Load
) -> dict[int, Places]:
    """Longest first. A few lines join longer ones, where that is cheaper than another program."""
    longest_first = np.argsort(-lengths, kind="stable")
    padded = by_length(lambda length: rounded(max(_SHORTEST, length)), lengths[longest_first])
    groups: dict[int, list[Places]] = {}
    for length in np.unique(padded)[::-1].tolist():
        places, longer = longest_first[padded == length], min(groups, default=length)
        joins = len(places) * (longer - length) <= SPARE_PADDING + load.spare_padding
        groups.setdefault(longer if joins else length, []).append(places)
    return {length: np.concatenate(parts) for length, parts in groups.items()}


def by_length(function: Callable[[int], int], lengths: Int[np.ndarray, " lines"]) -> np.ndarray:
    """`function` of each length, called once for each that occurs."""
    table = np.bincount(lengths)
    for length in np.flatnonzero(table).tolist():
        table[length] = function(length)
    return table[lengths]


def _for_small_model(places: Places, length: int, load: Load) -> Iterator[Chunk]:
    # Rows enough to keep the products efficient; positions few enough to keep memory small.
    most = max(1, min(64, _ROWS // load.rows, 4096 // length))
    slots = next((n for n in (1, most // 4) if len(places) <= 4 * n), most)
    return _shares(places, slots * _QUEUE, length, slots, _workers(), fewest=2 * slots)


def _for_large_model(places: Places, length: int, load: Load) -> Iterator[Chunk]:
    """Every step reads all the weights, so even a few lines are searched side by side."""
    share = _rounded(math.ceil(len(places) / _workers()))
    if share * load.rows == 1:  # XLA's int8 and bfloat16 take longer for one row than for two.
        share = 2
    slots = max(1, min(share, 32, _ROWS // load.rows, 4096 // length))
    fitting = max(slots, _WAITING_BYTES // (length * load.token_bytes))
    size = slots if share <= slots else min(slots * _QUEUE, fitting)
    return _shares(places, size, length, slots, _workers())


def _for_accelerator(places: Places, length: int, load: Load) -> Iterator[Chunk]:
    """Many slots, since each step has a fixed cost. The last lines of a chunk leave most idle."""
    most = min(1024, 4096 // load.rows, (1 << 17) // length, load.fitting(length))
    most = 1 << max(most.bit_length() - 1, 0)
    share = math.ceil(len(places) / len(load.devices))
    if load.weights < _LARGE:
        slots = next((n for n in (most // 64, most // 8) if share <= n), most)
    else:
        slots = min(power_of_two(share), most)
    fitting = min(4096, (1 << 19) // length, _WAITING_BYTES // (length * load.token_bytes))
    size = slots if share <= slots else max(slots, min(slots * _QUEUE, fitting))
    return _shares(places, size, length, slots, len(load.devices))


def _shares(
    places: Places, size: int, length: int, slots: int, workers: int, fewest: int = 1
) -> Iterator[Chunk]:
    """Equal shares, as many for each worker, unless each would have under `fewest` lines."""
    count = workers * math.ceil(len(places) / (size * workers))
    count = min(count, math.ceil(len(places) / fewest))
    for first in range(count):  # Lines are dealt back and forth, which evens out their lengths.
        turns = (np.arange(n, len(places), 2 * count) for n in (first, 2 * count - 1 - first))
        yield Chunk(places[np.sort(np.concatenate([*turns]))], size, length, slots)


def power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _rounded(count: int) -> int:
    """Up to the next of 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on."""
    step = 1 << max((count - 1).bit_length() - 2, 0)
    return -(-count // step) * step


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
