"""Automata over tokens, and their layout as the tables of `decoding.Automaton`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

from jaxgen.constraints import limits
from jaxgen.decoding.processors.automaton import ArcTable, Tables

_LISTED = 32  # a state with no more arcs than this lists them
_ALL_FULL = 64  # up to this many states none does, since whole rows are faster to read
_NEVER = 2**30
_ROUNDING = 1e-5


class Moves(NamedTuple):
    """What a class of tokens does: the states that allow it, where it leads, and at what cost."""

    sources: Int[np.ndarray, " arcs"]
    targets: Int[np.ndarray, " arcs"]
    costs: Float[np.ndarray, " arcs"] | None = None


class TokenAutomaton(NamedTuple):
    """One deterministic automaton. Its last state is the one after the end token."""

    start: int
    token_classes: Int[np.ndarray, " vocab"]
    distances: Int[np.ndarray, " states+1"]
    is_full: Bool[np.ndarray, " states"]
    listed_classes: Int[np.ndarray, "listing listed"]
    targets: tuple[np.ndarray, ...]
    """The rows of the states that are full, and the lists of the others, with -1 for no arc."""
    costs: tuple[np.ndarray, ...] | None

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
        targets[targets[:, eos_id] >= 0, eos_id] = len(targets)
        classes = []
        for token, column in enumerate(targets.T):
            sources = np.flatnonzero(column >= 0)
            paid = None if costs is None else costs[sources, token]
            classes.append(Moves(sources, column[sources], paid))
        return cls.from_moves(classes, np.arange(len(classes)), len(targets), 0)

    @classmethod
    def from_moves(
        cls,
        classes: Sequence[Moves],
        token_classes: Int[np.ndarray, " vocab"],
        states: int,
        start: int,
    ) -> "TokenAutomaton":
        """The end token's class must lead to the state numbered `states`."""
        counts = np.zeros(states, np.int32)
        for moves in classes:
            counts[moves.sources] += 1
        is_full = (counts > _LISTED) | (states <= _ALL_FULL)
        rows = np.where(is_full, np.cumsum(is_full), np.cumsum(~is_full)) - 1
        shapes = (is_full.sum(), len(classes)), ((~is_full).sum(), _LISTED)
        limits.check_size(int(is_full.sum()) * len(classes), limits.TABLE_ENTRIES, "table entries")

        is_weighted = any(moves.costs is not None for moves in classes)
        targets = tuple(np.full(shape, -1, np.int32) for shape in shapes)
        costs = tuple(np.zeros(shape, np.float32) for shape in shapes) if is_weighted else None
        listed_classes = np.full(shapes[1], -1, np.int32)
        for number, (sources, reached, paid) in enumerate(classes):
            full = is_full[sources]
            listing = sources[~full]
            counts[listing] -= 1
            places = (rows[sources[full]], number), (rows[listing], counts[listing])
            listed_classes[places[1]] = number
            targets[0][places[0]], targets[1][places[1]] = reached[full], reached[~full]
            if costs is not None and paid is not None:
                # A trace of rounding would make search try every split of a text of equal cost.
                paid = np.where(np.abs(paid) > _ROUNDING, paid, 0)
                costs[0][places[0]], costs[1][places[1]] = paid[full], paid[~full]
        distances = _distances(is_full, targets)
        return cls(start, token_classes, distances, is_full, listed_classes, targets, costs)

    @property
    def shortest(self) -> int | None:
        """The fewest tokens of any output, the end token included, if there is an output."""
        return None if self.distances[self.start] == _NEVER else int(self.distances[self.start])


def stack(automata: Sequence[TokenAutomaton], *, like: Tables | None = None) -> Tables:
    """Tables with a start state for each automaton.

    Sizes are powers of two, and at least those of `like`, so that few shapes ever compile.
    """
    distances = np.concatenate([each.distances for each in automata])
    order = np.argsort(distances, kind="stable")
    numbers = np.split(np.argsort(order), np.cumsum([each.distances.size for each in automata]))
    states = _padded(distances.size + 1)
    rows = _padded(sum(len(each.targets[0]) for each in automata) + 1)
    classes = _padded(max(each.targets[0].shape[1] for each in automata))
    count = _padded(len(automata)) if len(automata) > 1 else 1
    listed = _LISTED if any((each.targets[1] >= 0).any() for each in automata) else 0
    is_weighted = any(each.costs is not None for each in automata)
    if like is not None:
        states, listed = np.maximum((states, listed), np.shape(like.listed_classes)).tolist()
        rows, classes = np.maximum((rows, classes), np.shape(like.targets.full)).tolist()
        count = max(count, np.shape(like.token_classes)[0])
        is_weighted |= like.costs is not None

    dead, dtype = states - 1, np.int16 if states <= 2**15 else np.int32
    full_rows, listed_classes = np.zeros(states, np.int32), np.full((states, listed), classes, "i")
    shapes = (rows, classes), (states, listed)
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
            width = each.targets[side].shape[1]
            targets[side][places, :width] = renumbered[each.targets[side]]
            if each.costs is not None:
                costs[side][places, :width] = each.costs[side]
        if listed:
            listed_classes[listing] = np.where(
                each.listed_classes < 0, classes, each.listed_classes
            )

    token_classes = np.array([each.token_classes for each in automata], np.uint32)
    distances = np.pad(distances[order], (0, states - distances.size), constant_values=_NEVER)
    return Tables(
        starts=np.array([own[a.start] for a, own in zip(automata, numbers, strict=False)], "i"),
        token_classes=np.pad(token_classes, ((0, count - len(automata)), (0, 0))),
        distances=distances,
        first_as_near=np.searchsorted(distances, distances).astype(np.int32),
        full_rows=full_rows,
        listed_classes=listed_classes,
        targets=ArcTable(*targets),
        costs=ArcTable(*costs) if is_weighted else None,
        least_cost=np.float32(min(table.min(initial=0) for table in costs)),
    )


def _distances(
    is_full: Bool[np.ndarray, " states"], tables: Sequence[np.ndarray]
) -> Int[np.ndarray, " states+1"]:
    """The fewest tokens from each state to the one after the end token."""
    sources, targets, last = [], [], is_full.size
    for chosen, table in zip((is_full, ~is_full), tables, strict=True):
        ordered = np.sort(table, axis=1)
        is_new = ordered >= 0
        is_new[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
        sources.append(np.repeat(np.flatnonzero(chosen), is_new.sum(axis=1)))
        targets.append(ordered[is_new])
    pairs = np.concatenate(targets), np.concatenate(sources)
    backwards = scipy.sparse.csr_array((np.ones(pairs[0].size), pairs), shape=(last + 1,) * 2)
    distances = scipy.sparse.csgraph.dijkstra(backwards, indices=last, unweighted=True)
    return np.minimum(distances, _NEVER).astype(np.int32)


def _padded(count: int) -> int:
    return max(_ALL_FULL, 1 << (count - 1).bit_length())
