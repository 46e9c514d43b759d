"""Constraints on text, for a run of lines, as processors that hold their tables."""

import functools
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from jaxgen.constraints.kinds import Constraint, PerLine
from jaxgen.constraints.machines import intersect
from jaxgen.constraints.regexes import regex_acceptor
from jaxgen.constraints.spelling import Speller
from jaxgen.constraints.tables import TokenAutomaton, stack
from jaxgen.constraints.transducers import Transducer
from jaxgen.data.texts import clean_texts
from jaxgen.decoding.processors.automaton import Automaton, Tables
from jaxgen.errors import InputError

_GROUP_LINES = 1024
_GROUP_ENTRIES = 2**25
# Tokenizers differ on what they print for stray spaces. Without any, they all print what matched.
_SINGLE_SPACES = "([^ ]+( [^ ]+)*)?"
_NO_OPENING_SPACE = "(?s)([^ ].*)?"


def compile_constraints(
    constraints: Sequence[Constraint], speller: Speller, sources: Sequence[str] = ("",)
) -> Automaton:
    """One processor for `decoding.decode`, which meets all the constraints.

    `sources` are the texts of the batch. Only `PerLine` and `Transducer` need them.
    """
    if not _differs_by_line(constraints):
        return _processor(constraints, speller, _shared(tuple(constraints), speller)[0])
    sources = list(clean_texts(sources, "sources"))
    tables = stack(list(_automata(constraints, speller, sources, 1)))
    return _processor(constraints, speller, tables)


def compile_in_groups(
    constraints: Sequence[Constraint], speller: Speller, sources: Sequence[str], first_line: int
) -> Iterator[tuple[slice, Automaton]]:
    """The same for as many lines at a time as keep the tables small. Line numbers are the ids."""
    if not _differs_by_line(constraints):
        yield slice(0, len(sources)), compile_constraints(constraints, speller)
        return
    group: list[TokenAutomaton] = []
    tables, rows, classes = None, 0, 0
    for done, automaton in enumerate(_automata(constraints, speller, sources, first_line), 1):
        group.append(automaton)
        own_rows, own_classes = automaton.targets[0].shape
        rows, classes = rows + own_rows, max(classes, own_classes)
        entries = rows * classes + sum(each.targets[1].size + speller.size for each in group)
        if entries >= _GROUP_ENTRIES or len(group) == _GROUP_LINES or done == len(sources):
            tables = stack(group, like=tables)
            tables = jax.device_put(tables._replace(starts=np.resize(tables.starts, _GROUP_LINES)))
            first = done - len(group)
            yield slice(first, done), _processor(constraints, speller, tables, first_line + first)
            group, rows, classes = [], 0, 0


def _differs_by_line(constraints: Sequence[Constraint]) -> bool:
    return any(isinstance(each, PerLine | Transducer) for each in constraints)


def _processor(
    constraints: Sequence[Constraint], speller: Speller, tables: Tables, first_id: int | None = None
) -> Automaton:
    weights = {(c.weight, c.model_weight) for c in constraints if isinstance(c, Transducer)}
    if len(weights) > 1:
        raise InputError("Transducers that are used together must have the same weights.")
    weight, model_weight = weights.pop() if weights else (1.0, 1.0)
    shared = tuple(each for each in constraints if not _differs_by_line([each]))
    return Automaton(
        tables=tables,
        weight=weight,
        model_weight=model_weight,
        share_beam=any(each.share_beam for each in constraints),
        first_id=first_id,
        room=_shared(shared, speller)[1] if shared else 0,
    )


def _automata(
    constraints: Sequence[Constraint], speller: Speller, sources: Sequence[str], first_line: int
) -> Iterator[TokenAutomaton]:
    tables = [each for each in constraints if isinstance(each, PerLine)]
    shared = [each for each in constraints if not isinstance(each, PerLine)]
    reads_source = any(isinstance(each, Transducer) for each in shared)
    build = functools.lru_cache(maxsize=8)(_automaton)
    for table in tables:
        if len(table.lines) < first_line - 1 + len(sources):
            raise InputError(
                f"{table.name} has {len(table.lines)} lines but the input has at least "
                f"{first_line - 1 + len(sources)}. They must match line by line."
            )
    for line, source in enumerate(sources, first_line):
        own = [each for table in tables if (each := table.lines[line - 1]) is not None]
        try:
            yield build((*shared, *own), speller, source if reads_source else "")
        except InputError as error:
            raise InputError(f"Line {line}: {error}") from None


@functools.lru_cache(maxsize=2)
def _shared(constraints: tuple[Constraint, ...], speller: Speller) -> tuple[Tables, int]:
    """The tables for constraints that all lines share, and the tokens to leave room for."""
    automaton = _automaton(constraints, speller, "")
    for each in constraints:
        alone = automaton
        if automaton.shortest is None and len(constraints) > 1:
            alone = _automaton((each,), speller, "")
        each.check_vocabulary(speller, has_output=alone.shortest is not None)
    extra = max((each.extra_room(speller) for each in constraints), default=0)
    return stack([automaton]), (automaton.shortest or 0) + extra


def _automaton(
    constraints: tuple[Constraint, ...], speller: Speller, source: str
) -> TokenAutomaton:
    acceptors = [a for each in constraints for a in each.acceptors(speller, source)]
    if acceptors and speller.drops_opening_space:
        spacing = _NO_OPENING_SPACE if speller.keeps_spaces else _SINGLE_SPACES
        acceptors.append(regex_acceptor(spacing))
    return speller.spell(intersect(acceptors or [regex_acceptor("(?s).*")], apart=" "))
