"""Weighted automata over characters. OpenFst does the algebra."""

import enum
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import kaldifst
import numpy as np
from jaxtyping import Float, Int

from jaxgen.constraints import limits

_PRECISION = 1e-6  # OpenFst's default would round costs to 1/1024


class Anchor(enum.Enum):
    """A condition on the characters to either side: `w` in a word, `o` any other, `$` none."""

    START = (("$", "wo$"),)
    END = (("wo$", "$"),)
    WORD_EDGE = ("w", "o$"), ("o$", "w")
    NO_WORD_EDGE = ("w", "w"), ("o", "o$"), ("$", "o")

    def allowed_after(self, before: str) -> set[str]:
        return {kind for left, right in self.value if before in left for kind in right}


class Acceptor:
    """Under construction, and not deterministic. State 0 is the start.

    An arc's label is a string of the characters that it allows, an anchor, or None to read nothing.
    """

    def __init__(self) -> None:
        self.states = 1
        self.arcs: list[tuple[int, str | Anchor | None, float, int]] = []
        self.finals: dict[int, float] = {}
        self.is_negated = False

    def add_state(self) -> int:
        limits.check_size(self.states + 1, limits.STATES, "states")
        self.states += 1
        return self.states - 1

    def add_arc(
        self, source: int, label: str | Anchor | None, target: int | None = None, cost: float = 0.0
    ) -> int:
        """Gives the target, which is a new state unless one is named."""
        target = self.add_state() if target is None else target
        self.arcs.append((source, label, cost, target))
        return target


class Machine(NamedTuple):
    """Deterministic and minimal. The last state is a dead end, where all missing arcs lead."""

    classes: Int[np.ndarray, " alphabet"]
    """The column of each character. Those that no constraint tells apart share one."""
    targets: Int[np.ndarray, "states classes"]
    costs: Float[np.ndarray, "states classes"]
    final_costs: Float[np.ndarray, " states"]
    """Infinite where the text may not end."""
    start: int


def intersect(acceptors: Sequence[Acceptor], alphabet: str) -> Machine:
    """The texts that all accept, at the sum of their costs, each spread as early as it can go."""
    labels = _Labels(acceptors, alphabet)
    fst, *others = (labels.deterministic(acceptor) for acceptor in acceptors)
    # Each required phrase doubles the states, so growth is checked before the next is added.
    most = 4 * max(each.num_states for each in (fst, *others)) + limits.REGEX_STATES
    for other in others:
        fst = _compose(fst, other)
        limits.check_size(fst.num_states, most, "states")
        _minimise(fst)

    dead = fst.num_states
    limits.check_size(dead * len(labels.examples), limits.TABLE_ENTRIES, "table entries")
    targets = np.full((dead + 1, len(labels.examples)), dead, np.int32)
    costs = np.zeros(targets.shape, np.float32)
    for state, arc in arcs_of(fst):
        targets[state, arc.ilabel - 1] = arc.nextstate
        costs[state, arc.ilabel - 1] = arc.weight.value
    final_costs = np.array([*(fst.final(state).value for state in range(dead)), np.inf], "f")
    return Machine(labels.classes, targets, costs, final_costs, fst.start if dead else dead)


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
    """OpenFst's numbers for the labels of some acceptors: classes of characters, then anchors."""

    def __init__(self, acceptors: Sequence[Acceptor], alphabet: str) -> None:
        used = {label for acceptor in acceptors for _, label, _, _ in acceptor.arcs}
        sets = [label for label in used if isinstance(label, str)]
        memberships: dict[str, list[int]] = {character: [] for character in alphabet}
        for number, characters in enumerate(sets):
            for character in memberships.keys() & characters:
                memberships[character].append(number)
        columns: dict[tuple, int] = {}
        column_of = {
            character: columns.setdefault((_kind(character), *members), len(columns))
            for character, members in memberships.items()
        }
        self.classes = np.array(list(column_of.values()), np.int32)
        self.examples = {column + 1: character for character, column in column_of.items()}
        self.anchors = dict(zip(Anchor, itertools.count(len(columns) + 1)))
        self.numbers: dict[str | Anchor | None, Collection[int]] = {None: [0]}
        self.numbers |= {anchor: [number] for anchor, number in self.anchors.items()}
        self.numbers |= {s: {column_of[c] + 1 for c in s if c in column_of} for s in sets}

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
            if isinstance(label, str):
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
        subsets = [frozenset(s) for n in (3, 2, 1, 0) for s in itertools.combinations("wo$", n)]
        states = {state: n for n, state in enumerate(itertools.product("$wo", subsets))}
        arcs = []
        for (before, coming), state in states.items():
            for anchor, number in self.anchors.items():
                target = states[before, coming & anchor.allowed_after(before)]
                arcs.append((state, number, 0, 0.0, target))
            for number, character in self.examples.items():
                if _kind(character) in coming:
                    arcs.append((state, number, number, 0.0, states[_kind(character), subsets[0]]))
        finals = {state: 0.0 for (_, coming), state in states.items() if "$" in coming}
        return make_fst(len(states), arcs, finals)


def _compose(first: kaldifst.StdVectorFst, second: kaldifst.StdVectorFst) -> kaldifst.StdVectorFst:
    kaldifst.arcsort(second, sort_type="ilabel")
    return kaldifst.compose(first, second, match_side="right")


def _minimise(fst: kaldifst.StdVectorFst) -> None:
    kaldifst.minimize(fst, delta=_PRECISION)
    kaldifst.rmepsilon(fst)  # Moving costs to the front may have put an empty arc there.


def _kind(character: str) -> str:
    """As `\\w` has it."""
    return "w" if character.isalnum() or character == "_" else "o"
