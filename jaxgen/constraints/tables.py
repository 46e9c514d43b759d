"""Automata over tokens, and their layout as the tables of `decoding.Automaton`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float, Int

from jaxgen.constraints import limits
from jaxgen.decoding.processors.automaton import ArcTable, Tables

Rows = tuple[Int[np.ndarray, "states vocab"], Float[np.ndarray, "states vocab"] | None]
"""The target of each token, or -1 where it is not allowed; and its cost, if there are costs."""

_LISTED = 32  # a state with no more arcs than this lists them
_ALL_FULL = 64  # up to this many states none does, since whole rows are faster to read
_NEVER = 2**30
_ROUNDING = 1e-5


class TokenAutomaton(NamedTuple):
    """One deterministic automaton. Its last state is the one after the end token."""

    start: int
    distances: Int[np.ndarray, " states"]
    is_full: np.ndarray
    listed_tokens: Int[np.ndarray, "listing listed"]
    targets: tuple[np.ndarray, np.ndarray]
    """The rows of the states that are full, and the lists of the others."""
    costs: tuple[np.ndarray, np.ndarray] | None

    @classmethod
    def from_table(
        cls,
        targets: Int[np.ndarray, "states vocab"],
        *,
        eos_id: int,
        costs: Float[np.ndarray, "states vocab"] | None = None,
    ) -> "TokenAutomaton":
        """State 0 is the start, -1 forbids a token, and a state that allows `eos_id` accepts."""
        targets = np.array(targets, np.int32)
        if targets.ndim != 2 or not -1 <= targets.min() <= targets.max() < len(targets):
            raise ValueError("targets must be [states, vocab], and hold states or -1.")
        costs = None if costs is None else np.broadcast_to(np.float32(costs), targets.shape)
        return cls.from_blocks([(targets, costs)], len(targets), 0, eos_id)

    @classmethod
    def from_blocks(
        cls, blocks: Iterable[Rows], states: int, start: int, eos_id: int
    ) -> "TokenAutomaton":
        """The same from a few states at a time, so that the whole table is never in memory."""
        packed, edges, entries = [], [], 0
        for targets, costs in blocks:
            targets[targets[:, eos_id] >= 0, eos_id] = states
            packed.append(part := _pack(targets, costs, may_list=states > _ALL_FULL))
            edges.append(_edges(part, states + 1))
            entries += part.full_targets.size
            limits.check_size(entries, limits.TABLE_ENTRIES, "table entries")
        whole = _Packed(*map(np.concatenate, zip(*packed, strict=True)))
        graph = scipy.sparse.vstack([*edges, scipy.sparse.csr_array((1, states + 1))]).T
        distances = scipy.sparse.csgraph.dijkstra(graph, indices=states, unweighted=True)
        return cls(
            start=start,
            distances=np.minimum(distances, _NEVER).astype(np.int32),
            is_full=whole.is_full,
            listed_tokens=whole.listed_tokens,
            targets=(whole.full_targets, whole.listed_targets),
            costs=None if costs is None else (whole.full_costs, whole.listed_costs),
        )

    @property
    def entries(self) -> int:
        return sum(table.size for table in self.targets)


def stack(automata: Sequence[TokenAutomaton], *, like: Tables | None = None) -> Tables:
    """Tables with a start state for each automaton.

    Sizes are powers of two, and at least those of `like`, so that few shapes ever compile.
    """
    distances = np.concatenate([each.distances for each in automata])
    order = np.argsort(distances, kind="stable")
    numbers = np.split(np.argsort(order), np.cumsum([each.distances.size for each in automata]))
    full_count = sum(len(each.targets[0]) for each in automata)
    states, rows = _padded(distances.size + 1), _padded(full_count + 1)
    listed = _LISTED if any((each.targets[1] >= 0).any() for each in automata) else 0
    is_weighted = any(each.costs is not None for each in automata)
    if like is not None:
        states, listed = np.maximum((states, listed), np.shape(like.listed_tokens)).tolist()
        rows = max(rows, np.shape(like.targets.full)[0])
        is_weighted |= like.costs is not None

    vocab, dead = automata[0].targets[0].shape[1], states - 1
    dtype = np.int16 if states <= 2**15 else np.int32
    full_rows, listed_tokens = np.zeros(states, np.int32), np.full((states, listed), vocab, "i")
    shapes = (rows, vocab), (states, listed)
    targets = [np.full(shape, dead, dtype) for shape in shapes]
    costs = [np.zeros(shape if is_weighted else 0, np.float32) for shape in shapes]
    next_row = 1  # Row 0 has no arcs.
    for each, own in zip(automata, numbers, strict=False):
        own_rows = next_row + np.arange(len(each.targets[0]))
        next_row += own_rows.size
        full_rows[own[:-1][each.is_full]] = own_rows
        listing = own[:-1][~each.is_full]
        renumbered = np.r_[own, dead].astype(dtype)  # so that -1 becomes the dead end
        for side, places in enumerate((own_rows, listing) if listed else (own_rows,)):
            targets[side][places] = renumbered.take(each.targets[side])
            if each.costs is not None:
                costs[side][places] = each.costs[side]
        if listed:
            listed_tokens[listing] = each.listed_tokens

    distances = np.pad(distances[order], (0, states - distances.size), constant_values=_NEVER)
    return Tables(
        starts=np.array([own[a.start] for a, own in zip(automata, numbers, strict=False)], "i"),
        distances=distances,
        first_as_near=np.searchsorted(distances, distances).astype(np.int32),
        full_rows=full_rows,
        listed_tokens=listed_tokens,
        targets=ArcTable(*targets),
        costs=ArcTable(*costs) if is_weighted else None,
        least_cost=np.float32(min(table.min(initial=0) for table in costs)),
    )


class _Packed(NamedTuple):
    is_full: np.ndarray
    listed_tokens: np.ndarray
    full_targets: np.ndarray
    listed_targets: np.ndarray
    full_costs: np.ndarray
    listed_costs: np.ndarray


def _pack(targets: np.ndarray, costs: np.ndarray | None, *, may_list: bool) -> _Packed:
    allowed = targets >= 0
    counts = np.count_nonzero(allowed, axis=1)
    is_full = (counts > _LISTED) | (not may_list)
    sources, tokens = np.nonzero(allowed[~is_full])
    sources = np.flatnonzero(~is_full)[sources]
    used = np.arange(_LISTED) < counts[~is_full, None]

    def as_lists(values: np.ndarray, padding: int) -> np.ndarray:
        lists = np.full(used.shape, padding, values.dtype)
        lists[used] = values
        return lists

    full_costs = listed_costs = np.zeros(0, np.float32)
    if costs is not None:
        # A trace of rounding would make search try every split of a text that costs the same.
        costs = np.where(allowed & (np.abs(costs) > _ROUNDING), costs, 0)
        full_costs, listed_costs = costs[is_full], as_lists(costs[sources, tokens], 0)
    listed = as_lists(tokens.astype(np.int32), targets.shape[1])
    listed_targets = as_lists(targets[sources, tokens], -1)
    return _Packed(is_full, listed, targets[is_full], listed_targets, full_costs, listed_costs)


def _edges(part: _Packed, states: int) -> "scipy.sparse.csr_array":
    """Which states one token leads to from each of these."""
    sources, targets = [], []
    for chosen, table in (part.is_full, part.full_targets), (~part.is_full, part.listed_targets):
        ordered = np.sort(table, axis=1)
        rows, columns = np.nonzero(np.diff(ordered, axis=1, prepend=np.int32(-1)))
        sources.append(np.flatnonzero(chosen)[rows])
        targets.append(ordered[rows, columns])
    pairs = np.concatenate(sources), np.concatenate(targets)
    return scipy.sparse.csr_array(
        (np.ones(pairs[0].size), pairs), shape=(part.is_full.size, states)
    )


def _padded(count: int) -> int:
    return max(_ALL_FULL, 1 << (count - 1).bit_length())
