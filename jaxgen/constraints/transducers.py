"""Weighted transducers in OpenFst's text format, and their lattices of outputs for a source."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import kaldifst
import numpy as np
import scipy

from jaxgen.constraints.acceptors import Acceptor
from jaxgen.constraints.kinds import Constraint
from jaxgen.constraints.machines import arcs_of, make_fst
from jaxgen.constraints.spelling import Speller
from jaxgen.data.lines import file_name, load_lines
from jaxgen.data.vocabulary import tidy
from jaxgen.decoding.part import choice, number, static
from jaxgen.errors import InputError

Units = Literal["words", "characters"]

_NOTHING, _UNKNOWN, _SPACE = "<eps>", "<unk>", "<space>"
_MAX_COST = 1e6


class Graph:
    """A transducer as read: lines of `source target input output [cost]` and `state [cost]`.

    The first line starts at the start state. Labels are symbols, or numbers from a symbol table.
    """

    def __init__(self, lines: Iterable[str], name: str, symbols: dict[str, str] | None) -> None:
        lines = list(lines)
        self._arguments = lines, name, symbols
        self.inputs, outputs = {_NOTHING: 0}, {_NOTHING: 0}
        states: dict[int, int] = {}
        arcs: list[Any] = []
        finals = {}
        for line, fields in _rows(lines):
            place = f"{name}, line {line}"
            is_arc = len(fields) in (4, 5)
            ends, costs = (fields[:2], fields[4:]) if is_arc else (fields[:1], fields[1:])
            if len(costs) > 1 or not all(re.fullmatch("[0-9]{1,18}", end) for end in ends):
                raise InputError(
                    f"{place}: not OpenFst text. Write an arc as 'source target input output "
                    "[cost]' and a final state as 'state [cost]', with numbers for states."
                )
            source, *target = (states.setdefault(int(end), len(states)) for end in ends)
            cost = _cost(costs[0], place) if costs else 0.0
            if cost == math.inf:
                continue
            if is_arc:
                read, written = (_symbol(label, symbols, place) for label in fields[2:4])
                labels = (
                    self.inputs.setdefault(read, len(self.inputs)),
                    outputs.setdefault(written, len(outputs)),
                )
                arcs.append((source, *labels, cost, *target))
            else:
                finals[source] = cost
        if not finals:
            raise InputError(f"{name} has no final state. Add a line that holds its number.")
        _refuse_negative_loops(arcs, len(states), name)
        self.outputs = list(outputs)
        self.fst = make_fst(len(states), arcs, finals)
        kaldifst.arcsort(self.fst, sort_type="ilabel")

    def __reduce__(self) -> tuple:
        """OpenFst's objects cannot be pickled, and saved results are keyed by pickling."""
        return Graph, self._arguments

    def lattice(self, symbols: Iterable[str]) -> kaldifst.StdVectorFst:
        """The paths that read these symbols. One that the graph lacks is read as `<unk>`."""
        unknown = self.inputs.get(_UNKNOWN, len(self.inputs))
        labels = [self.inputs.get(symbol) or unknown for symbol in symbols]
        return kaldifst.compose(kaldifst.make_linear_acceptor(labels), self.fst, match_side="right")


class Transducer(Constraint):
    """The output is one that the transducer gives for the source, and pays its cheapest path.

    The total is `model_weight * log_prob - weight * cost`.

    Attributes:
        units: With `words`, the source is split at spaces and the output is joined by them.
            With `characters`, it is read one at a time and joined by nothing.
    """

    graph: Graph = static()
    units: Units = choice(default="words", among=("words", "characters"))
    weight: float = number(default=1.0, low=0, high=1e6)
    model_weight: float = number(default=1.0, low=0, high=1)

    @classmethod
    def read(
        cls,
        path: str | Path,
        *,
        symbols: str | Path | None = None,
        encoding: str = "utf-8-sig",
        **fields: Any,
    ) -> "Transducer":
        """`symbols` names a table of `symbol number` lines, if the labels are numbers."""
        table = None if symbols is None else _read_symbols(symbols, encoding)
        return cls(graph=Graph(load_lines(path, encoding), file_name(path), table), **fields)

    def acceptors(self, speller: Speller, source: str) -> list[Acceptor]:
        by_words = self.units == "words"
        text = tidy(source)
        lattice = self.graph.lattice(text.split() if by_words else text)
        # Each state is there twice: before anything is written, and then when a space is due.
        acceptor = Acceptor()
        states = [(acceptor.add_state(), acceptor.add_state()) for _ in range(lattice.num_states)]
        for state, arc in arcs_of(lattice):
            (fresh, begun), targets, cost = states[state], states[arc.nextstate], arc.weight.value
            if arc.olabel == 0:
                acceptor.add_arc(fresh, None, targets[0], cost)
                acceptor.add_arc(begun, None, targets[1], cost)
                continue
            place = acceptor.add_arc(begun, " " if by_words else None, cost=cost)
            acceptor.add_arc(fresh, None, place, cost)
            for character in self.graph.outputs[arc.olabel]:
                place = acceptor.add_arc(place, character)
            acceptor.add_arc(place, None, targets[1])
        for state, both in enumerate(states):
            acceptor.finals |= dict.fromkeys(both, lattice.final(state).value)
        if states:
            acceptor.add_arc(0, None, states[lattice.start][0])
        return [acceptor]


def _rows(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    return ((line, text.split()) for line, text in enumerate(lines, 1) if text.strip())


def _cost(text: str, place: str) -> float:
    try:
        cost = float(text)
    except ValueError:
        cost = math.nan
    if not (abs(cost) <= _MAX_COST or cost == math.inf):
        allowed = f"a number from {-_MAX_COST:g} to {_MAX_COST:g}, with a decimal point"
        raise InputError(f"{place}: the cost {text[:40]!r} must be {allowed}.")
    return cost


def _symbol(label: str, symbols: dict[str, str] | None, place: str) -> str:
    if symbols is not None:
        if label not in symbols:
            raise InputError(f"{place}: {label[:40]!r} is not a number in the symbol table.")
        label = symbols[label]
    return " " if label == _SPACE else label


def _read_symbols(path: str | Path, encoding: str) -> dict[str, str]:
    symbols = {}
    for line, fields in _rows(load_lines(path, encoding)):
        if len(fields) != 2 or not fields[1].isdecimal():
            raise InputError(f"{file_name(path)}, line {line}: write it as 'symbol number'.")
        symbols[fields[1]] = fields[0]
    return symbols | {"0": _NOTHING}


def _refuse_negative_loops(arcs: list[tuple], states: int, name: str) -> None:
    """On a loop that reads nothing, a negative cost could be collected without end."""
    silent = np.array([(arc[0], arc[4], arc[3] < 0) for arc in arcs if arc[1] == 0], int)
    sources, targets, negative = silent.reshape(-1, 3).T
    graph = scipy.sparse.csr_array(
        (np.ones(sources.size), (sources, targets)), shape=(states, states)
    )
    _, components = scipy.sparse.csgraph.connected_components(graph, connection="strong")
    if (negative & (components[sources] == components[targets])).any():
        raise InputError(
            f"{name} has a negative cost on a loop that reads only {_NOTHING}, so there may be no "
            "shortest path. Make the costs on such loops zero or more."
        )
