"""From a simplified schema to an acceptor of its JSON texts.

outlines-core writes the regex for one level at a time, with a hole for each value inside. So it
meets only keywords that it gets right, and its regexes, which repeat their parts, stay short.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from outlines_core.json_schema import build_regex_from_schema

from jaxgen.constraints.acceptors import Acceptor
from jaxgen.constraints.json_scalars import as_json, number_acceptor, string_acceptor
from jaxgen.constraints.machines import intersect, substitute
from jaxgen.constraints.regexes import regex_acceptor
from jaxgen.constraints.schema_keywords import KEYWORDS_OF_TYPE, Schema, types_of

_FIRST_HOLE = 0xD800  # Holes are surrogates, which no text holds.
_FREE_DEPTH = 2  # how far arrays and objects nest where a schema allows any value
_USUAL_STRING, _USUAL_NUMBER, _USUAL_ITEMS = 80, 10, 4


class Value(NamedTuple):
    acceptor: Acceptor
    usual_length: int
    """The characters in a text that has every field, and strings and lists of a usual size."""
    literals: frozenset[str] = frozenset()
    """The characters of its brackets, keys and constants."""


def value_of(schema: Schema, depth: int = _FREE_DEPTH) -> Value | None:
    """None if no value fits."""
    if "enum" in schema:
        texts = list(map(as_json, schema["enum"]))
        length = max(map(len, texts), default=0)
        return Value(Acceptor.of_texts(texts), length, frozenset("".join(texts))) if texts else None
    if "anyOf" in schema:
        return _any_of([value_of(each, depth) for each in schema["anyOf"]])
    if types := types_of(schema):
        return _any_of([_of_type(name, schema, depth) for name in types])
    types = ["string", "number", "boolean", "null", *["array", "object"] * (depth > 0)]
    return _any_of([_of_type(name, schema, depth - 1) for name in types])


def _of_type(name: str, schema: Schema, depth: int) -> Value | None:
    keywords = KEYWORDS_OF_TYPE.get("number" if name == "integer" else name, ())
    schema = {keyword: schema[keyword] for keyword in keywords if keyword in schema}
    if name == "object":
        return _object(schema, depth)
    if name == "array":
        return _array(schema, depth)
    if name == "string":
        return _string(schema)
    if name in ("boolean", "null"):
        return _from_library({"type": name}, [], len("false"))
    number = number_acceptor(schema, is_integer=name == "integer")
    return _unless_empty(Value(number, _USUAL_NUMBER))


def _string(schema: Schema) -> Value | None:
    least, most = schema.get("minLength", 0), schema.get("maxLength", np.inf)
    if least > most:
        return None
    length = 2 + int(most if "maxLength" in schema else least + _USUAL_STRING)
    if schema.keys() & {"pattern", "format"}:
        return _unless_empty(Value(string_acceptor(schema), length, frozenset('"')))
    lengths = {keyword: int(value) for keyword, value in schema.items()}
    return _from_library({"type": "string", **lengths}, [], length, '"')


def _object(schema: Schema, depth: int) -> Value | None:
    """Named fields come in the schema's order, and no other is written beside them."""
    required, rest = schema.get("required", []), schema.get("additionalProperties", {})
    fields = dict(schema.get("properties", {}))
    fields |= {name: rest for name in required if name not in fields}
    if not fields and (value := value_of(rest, depth)):
        level = {"type": "object", "additionalProperties": _hole(0)}
        return _from_library(level, [value], _USUAL_ITEMS * (value.usual_length + 16), "{}")

    values = {name: value for name, field in fields.items() if (value := value_of(field, depth))}
    if not values.keys() >= set(required):
        return None
    keys = {name: as_json(name)[1:-1] for name in values}  # The library does not escape them.
    level = {
        "properties": {key: _hole(number) for number, key in enumerate(keys.values())},
        "required": [keys[name] for name in required],
    }
    outline = "{" + ", ".join(f'"{key}":' for key in keys.values()) + "}"
    length = len(outline) + sum(value.usual_length + 1 for value in values.values())
    return _from_library(level, list(values.values()), length, outline.replace(", ", ","))


def _array(schema: Schema, depth: int) -> Value | None:
    """A tuple has all of its places that may be there, and only as many more items as it must."""
    least, most = int(schema.get("minItems", 0)), schema.get("maxItems", np.inf)
    if least > most:
        return None
    item = value_of(schema.get("items", {}), depth)
    if item and "prefixItems" not in schema:
        level: Schema = {"type": "array", "items": _hole(0)}
        level |= {keyword: int(schema[keyword]) for keyword in schema.keys() - {"items"}}
        count = int(most if "maxItems" in schema else least + _USUAL_ITEMS)
        return _from_library(level, [item], 2 + count * (item.usual_length + 2), "[]")

    places = [value_of(each, depth) for each in schema.get("prefixItems", [])]
    items: list[Value] = []
    for value in [*places, *[item] * (least - len(places))]:
        if value is None or len(items) == most:
            break
        items.append(value)
    if len(items) < least:
        return None
    level = {"prefixItems": [_hole(number) for number in range(len(items))]}
    return _from_library(level, items, 2 + sum(each.usual_length + 2 for each in items), "[]")


def _any_of(choices: Sequence[Value | None]) -> Value | None:
    values = [value for value in choices if value]
    if len(values) < 2:
        return next(iter(values), None)
    level = {"anyOf": [_hole(number) for number in range(len(values))]}
    return _from_library(level, values, max(value.usual_length for value in values))


def _hole(number: int) -> Schema:
    """The library copies a pattern into its regex as it is, between quotes that we take away."""
    return {"type": "string", "pattern": f"HOLE{number}"}


def _from_library(level: Schema, inner: Sequence[Value], length: int, literals: str = "") -> Value:
    pattern = build_regex_from_schema(json.dumps(level))
    pattern = re.sub(r'\("HOLE([0-9]+)"\)', lambda hole: chr(_FIRST_HOLE + int(hole[1])), pattern)
    parts = {chr(_FIRST_HOLE + number): value.acceptor for number, value in enumerate(inner)}
    acceptor = substitute([regex_acceptor(pattern)], parts) if parts else regex_acceptor(pattern)
    return Value(acceptor, length, frozenset(literals).union(*(each.literals for each in inner)))


def _unless_empty(value: Value) -> Value | None:
    return value if (intersect([value.acceptor]).final_costs < np.inf).any() else None
