"""Constraints on text, for a run of lines, as processors that hold their tables."""

import functools
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from jaxgen.constraints.acceptors import intersect
from jaxgen.constraints.kinds import Constraint, PerLine
from jaxgen.constraints.regexes import regex_acceptor
from jaxgen.constraints.spelling import Speller
from jaxgen.constraints.tables import TokenAutomaton, stack
from jaxgen.constraints.transducers import Transducer
from jaxgen.data.texts import clean_texts
from jaxgen.decoding.processors.automaton import Automaton, Tables
from jaxgen.errors import InputError

# Tokenizers differ on what they print for stray spaces. Without any, they all print what matched.
_SINGLE_SPACES = r"([^ \n]+( [^ \n]+)*)?"
_GROUP_LINES = 1024
_GROUP_ENTRIES = 2**25


def compile_constraints(
    constraints: Sequence[Constraint], speller: Speller, sources: Sequence[str] = ("",)
) -> Automaton:
    """One processor for `decoding.decode`, which meets all the constraints.

    `sources` are the texts of the batch. Only `PerLine` and `Transducer` need them.
    """
    if not _differs_by_line(constraints):
        return _processor(constraints, _shared_tables(tuple(constraints), speller))
    sources = list(clean_texts(sources, "sources"))
    return _processor(constraints, stack(list(_automata(constraints, speller, sources, 1))))


def compile_in_groups(
    constraints: Sequence[Constraint], speller: Speller, sources: Sequence[str], first_line: int
) -> Iterator[tuple[slice, Automaton]]:
    """The same for as many lines at a time as keep the tables small. Line numbers are the ids."""
    if not _differs_by_line(constraints):
        yield slice(0, len(sources)), compile_constraints(constraints, speller)
        return
    group: list[TokenAutomaton] = []
    tables, entries = None, 0
    for done, automaton in enumerate(_automata(constraints, speller, sources, first_line), 1):
        group.append(automaton)
        entries += automaton.entries
        if entries >= _GROUP_ENTRIES or len(group) == _GROUP_LINES or done == len(sources):
            tables = stack(group, like=tables)
            tables = jax.device_put(tables._replace(starts=np.resize(tables.starts, _GROUP_LINES)))
            first = done - len(group)
            yield slice(first, done), _processor(constraints, tables, first_line + first)
            group, entries = [], 0


def _differs_by_line(constraints: Sequence[Constraint]) -> bool:
    return any(isinstance(each, PerLine | Transducer) for each in constraints)


def _processor(
    constraints: Sequence[Constraint], tables: Tables, first_id: int | None = None
) -> Automaton:
    weights = {(c.weight, c.model_weight) for c in constraints if isinstance(c, Transducer)}
    if len(weights) > 1:
        raise InputError("Transducers that are used together must have the same weights.")
    weight, model_weight = weights.pop() if weights else (1.0, 1.0)
    return Automaton(
        tables=tables,
        weight=weight,
        model_weight=model_weight,
        share_beam=any(each.shares_beam for each in constraints),
        first_id=first_id,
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
def _shared_tables(constraints: tuple[Constraint, ...], speller: Speller) -> Tables:
    return stack([_automaton(constraints, speller, "")])


def _automaton(
    constraints: tuple[Constraint, ...], speller: Speller, source: str
) -> TokenAutomaton:
    acceptors = [a for each in constraints for a in each.acceptors(speller.alphabet, source)]
    if not acceptors:
        return TokenAutomaton.from_table(np.zeros((1, speller.size), int), eos_id=speller.eos_id)
    acceptors.append(regex_acceptor(_SINGLE_SPACES, speller.alphabet))
    return speller.spell(intersect(acceptors, speller.alphabet))
