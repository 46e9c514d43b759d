"""Acceptors, combined into one deterministic and minimal machine. OpenFst does the algebra."""

import bisect
import itertools
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import kaldifst
import numpy as np
from jaxtyping import Float, Int

from jaxgen.constraints import limits
from jaxgen.constraints.acceptors import KINDS, Acceptor, Anchor, Characters, Label
from jaxgen.constraints.regexes import characters_matching

_PRECISION = 1e-6  # OpenFst's default would round costs to 1/1024


class Machine(NamedTuple):
    """Characters that no constraint tells apart share a column. A target of -1 is no arc."""

    edges: Int[np.ndarray, " ranges+1"]
    """The code points at which Unicode is cut into ranges."""
    columns: Int[np.ndarray, " ranges"]
    targets: Int[np.ndarray, "states columns"]
    costs: Float[np.ndarray, "states columns"]
    final_costs: Float[np.ndarray, " states"]
    """Infinite where the text may not end."""
    start: int

    def column_of(self, code_points: int | np.ndarray) -> np.ndarray:
        return self.columns[np.searchsorted(self.edges, code_points, side="right") - 1]


def intersect(acceptors: Sequence[Acceptor], apart: Iterable[str] = ()) -> Machine:
    """The texts that all accept, at the sum of their costs, each spread as early as it can go.

    Each character of `apart` gets a column of its own.
    """
    labels = _Labels({*apart, *(arc[1] for acceptor in acceptors for arc in acceptor.arcs)})
    fst, *others = (labels.deterministic(acceptor) for acceptor in acceptors)
    # Each required phrase doubles the states, so growth is checked before the next is added.
    most = 4 * max(each.num_states for each in (fst, *others)) + limits.REGEX_STATES
    for other in others:
        fst = _compose(fst, other)
        limits.check_size(fst.num_states, most, "states")
        _minimise(fst)

    shape = max(fst.num_states, 1), len(labels.examples)
    limits.check_size(shape[0] * shape[1], limits.TABLE_ENTRIES, "table entries")
    targets, costs = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
    for state, arc in arcs_of(fst):
        targets[state, arc.ilabel - 1] = arc.nextstate
        if cost := arc.weight.value:
            costs[state, arc.ilabel - 1] = cost
    finals = np.array([fst.final(state).value for state in range(fst.num_states)] or [np.inf], "f")
    edges, columns = np.array(labels.edges), np.array(labels.columns, np.int32)
    return Machine(edges, columns, targets, costs, finals, max(fst.start, 0))


def substitute(acceptors: Sequence[Acceptor], parts: Mapping[str, Acceptor]) -> Acceptor:
    """The texts that all accept, with any text of a part in place of the character that names it.

    Minimising comes first, so a part is copied only once for each state that it can lead to.
    """
    machine = intersect(acceptors, apart=parts)
    ranges = defaultdict(list)
    for column, edges in zip(machine.columns, itertools.pairwise(machine.edges), strict=True):
        ranges[column].append(range(*edges))
    labels = {column: frozenset(each) for column, each in ranges.items()}
    part_of = {int(machine.column_of(ord(name))): part for name, part in parts.items()}

    result = Acceptor()
    states = [result.add_state() for _ in machine.targets]
    result.add_arc(0, None, states[machine.start])
    result.finals = {states[n]: 0.0 for n in np.flatnonzero(machine.final_costs < np.inf)}
    copies: dict[tuple[int, int], int] = {}
    for source, column in np.argwhere(machine.targets >= 0).tolist():
        target = states[machine.targets[source, column]]
        if column not in part_of:
            result.add_arc(states[source], labels[column], target)
            continue
        if (column, target) not in copies:
            copies[column, target] = result.add_copy(part_of[column], target)
        result.add_arc(states[source], None, copies[column, target])
    return result


def arcs_of(fst: kaldifst.StdVectorFst) -> Iterator[tuple[int, kaldifst.StdArc]]:
    for state in range(fst.num_states):
        for arc in kaldifst.ArcIterator(fst, state):
            yield state, arc


def make_fst(
    states: int, arcs: Iterable[tuple[int, int, int, float, int]], finals: Mapping[int, float]
) -> kaldifst.StdVectorFst:
    """Arcs are source, input, output, cost and target. Label 0 is nothing; state 0 is the start."""
    fst = kaldifst.StdVectorFst()
    for _ in range(states):
        fst.add_state()
    fst.start = 0
    for count, (source, *arc) in enumerate(arcs, 1):
        limits.check_size(count, limits.ARCS, "arcs")
        fst.add_arc(source, kaldifst.StdArc(*arc))
    for state, cost in finals.items():
        fst.set_final(state, cost)
    return fst


class _Labels:
    """OpenFst's numbers for labels: a number for each column of characters, then for anchors."""

    def __init__(self, used: set[Label]) -> None:
        anchors = [anchor for anchor in Anchor if anchor in used]
        if anchors:
            used = used | {"\n", characters_matching(r"\w"), characters_matching(r"\w", re.ASCII)}
        sets = {label: _ranges(label) for label in used if isinstance(label, str | frozenset)}
        ends = {end for ranges in sets.values() for r in ranges for end in (r.start, r.stop)}
        self.edges = sorted({0, sys.maxunicode + 1, *ends})

        def places(ranges: Characters) -> Iterator[int]:
            for each in ranges:
                yield from range(
                    *(bisect.bisect_left(self.edges, n) for n in (each.start, each.stop))
                )

        memberships: list[list[int]] = [[] for _ in self.edges[1:]]
        for number, ranges in enumerate(sets.values()):
            for place in places(ranges):
                memberships[place].append(number)
        found: dict[tuple, int] = {}
        self.columns = [found.setdefault(tuple(members), len(found)) for members in memberships]
        self.examples = {
            n + 1: chr(edge) for n, edge in zip(self.columns, self.edges, strict=False)
        }
        self.anchors = dict(zip(anchors, itertools.count(len(found) + 1)))
        self.numbers: dict[Label, Collection[int]] = {None: [0]}
        self.numbers |= {anchor: [number] for anchor, number in self.anchors.items()}
        self.numbers |= {s: {self.columns[n] + 1 for n in places(r)} for s, r in sets.items()}

    def deterministic(self, acceptor: Acceptor) -> kaldifst.StdVectorFst:
        def arcs() -> Iterator[tuple[int, int, int, float, int]]:
            for source, label, cost, target in acceptor.arcs:
                for number in self.numbers[label]:
                    yield source, 0 if label in self.anchors else number, number, cost, target

        self._check_size_without_empty_arcs(acceptor)
        fst = make_fst(acceptor.states, arcs(), acceptor.finals)
        if any(label in self.anchors for _, label, _, _ in acceptor.arcs):
            fst = _compose(fst, self._anchor_filter())
        kaldifst.rmepsilon(fst)
        # OpenFst stops at `nstate` states without a word, so reaching that many is the refusal.
        most = fst.num_states + limits.REGEX_STATES
        fst = kaldifst.determinize(fst, delta=_PRECISION, nstate=most + 1)
        limits.check_size(fst.num_states, most, "states")
        _minimise(fst)
        return self._complement(fst) if acceptor.is_negated else fst

    def _check_size_without_empty_arcs(self, acceptor: Acceptor) -> None:
        """OpenFst copies to a state all that its empty arcs reach, and cannot be told to stop."""
        skips, reads, entered = defaultdict(list), Counter[int](), {0}
        for source, label, _, target in acceptor.arcs:
            if isinstance(label, str | frozenset):
                reads[source] += len(self.numbers[label])
                entered.add(target)
            else:
                skips[source].append(target)
        skipping = entered & skips.keys()
        if len(skipping) * reads.total() <= limits.ARCS:
            return
        copies = 0
        for state in skipping:
            reached, waiting = {state}, [state]
            while waiting:
                new = [each for each in skips.get(waiting.pop(), ()) if each not in reached]
                reached.update(new)
                waiting += new
            copies += len(reached) + sum(reads.get(each, 0) for each in reached)
            limits.check_size(copies, limits.ARCS, "arcs")

    def _complement(self, fst: kaldifst.StdVectorFst) -> kaldifst.StdVectorFst:
        """Missing arcs lead to a new state, and final states change places with the others."""
        rest = fst.num_states
        targets = {(state, arc.ilabel): arc.nextstate for state, arc in arcs_of(fst)}
        pairs = itertools.product(range(rest + 1), self.examples)
        arcs = ((state, n, n, 0.0, targets.get((state, n), rest)) for state, n in pairs)
        finals = [state for state in range(rest) if fst.final(state).value == np.inf]
        complement = make_fst(rest + 1, arcs, dict.fromkeys([*finals, rest], 0.0))
        complement.start = fst.start if rest else rest
        return complement

    def _anchor_filter(self) -> kaldifst.StdVectorFst:
        """Passes characters on, and swallows anchors where they hold.

        A state is the kind of the last character, and the kinds that may come next.
        """
        states, arcs = [("$", set(KINDS))], []
        for source, (before, coming) in enumerate(states):  # The list grows on the way.
            moves = [
                (n, 0, (before, coming & a.allowed_after(before))) for a, n in self.anchors.items()
            ]
            for number, character in self.examples.items():
                if (kind := _kind(character)) in coming:
                    moves.append((number, number, (kind, set(KINDS))))
                elif kind == "n" and "l" in coming:
                    moves.append((number, number, (kind, {"$"})))
            for read, written, target in moves:
                if target not in states:
                    states.append(target)
                arcs.append((source, read, written, 0.0, states.index(target)))
        finals = {state: 0.0 for state, (_, coming) in enumerate(states) if "$" in coming}
        return make_fst(len(states), arcs, finals)


def _compose(first: kaldifst.StdVectorFst, second: kaldifst.StdVectorFst) -> kaldifst.StdVectorFst:
    kaldifst.arcsort(second, sort_type="ilabel")
    return kaldifst.compose(first, second, match_side="right")


def _minimise(fst: kaldifst.StdVectorFst) -> None:
    kaldifst.minimize(fst, delta=_PRECISION)
    kaldifst.rmepsilon(fst)  # Moving costs to the front may have put an empty arc there.


def _ranges(label: str | Characters) -> Characters:
    return frozenset([range(ord(label), ord(label) + 1)]) if isinstance(label, str) else label


def _kind(character: str) -> str:
    if character.isalnum() or character == "_":
        return "a" if character.isascii() else "u"
    return "n" if character == "\n" else "o"
