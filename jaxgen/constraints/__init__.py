"""Constraints on the text of an output, compiled to the tables that `decoding.Automaton` walks."""

from jaxgen.constraints.compiler import compile_constraints, compile_in_groups
from jaxgen.constraints.json_schema import JsonSchema
from jaxgen.constraints.kinds import Banned, Constraint, OneOf, PerLine, Phrases, Regex
from jaxgen.constraints.spelling import Speller
from jaxgen.constraints.tables import TokenAutomaton, stack
from jaxgen.constraints.transducers import Transducer

__all__ = [
    "Banned",
    "Constraint",
    "JsonSchema",
    "OneOf",
    "PerLine",
    "Phrases",
    "Regex",
    "Speller",
    "TokenAutomaton",
    "Transducer",
    "compile_constraints",
    "compile_in_groups",
    "stack",
]
