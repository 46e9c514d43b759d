"""Varied JSON Schemas, each with a value that fits it, and a strict check of outputs."""

import datetime
import enum
import json
import uuid
from typing import Annotated, Literal

import jsonschema
import pydantic

TEXT, WHOLE, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
FLAG, NULL = {"type": "boolean"}, {"type": "null"}


def record(*optional, **fields):
    required = [name for name in fields if name not in optional]
    return {"type": "object", "properties": fields, "required": required}


def array(items, **keywords):
    return {"type": "array", "items": items, **keywords}


class Size(enum.Enum):
    SMALL, LARGE = "petite", "groß"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: Annotated[int, pydantic.Field(gt=0, le=9)]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    size: Size = Size.SMALL


class Owner(pydantic.BaseModel):
    id: uuid.UUID
    born: datetime.date | None
    pets: list[Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]]
    place: tuple[float, float] | None = None


_ID = "123e4567-e89b-12d3-a456-426614174000"
EXAMPLES = {
    "string": (TEXT, 'a "b" \\ ü\n'),
    "lengths": (TEXT | {"minLength": 3, "maxLength": 5}, "中文\n🙂"),
    "pattern": (TEXT | {"pattern": r"^[A-Z]{2}-\d{3}$"}, "AB-123"),
    "unanchored": (TEXT | {"pattern": "x|yz", "maxLength": 6}, "a yz"),
    "quoting-pattern": (TEXT | {"pattern": r'^"[^a-z]\\.$'}, '"1\\"'),
    "date": (TEXT | {"format": "date"}, "2024-02-29"),
    "date-time": (TEXT | {"format": "date-time"}, "1999-12-31T23:59:59+01:00"),
    "addresses": (
        record(**{name: TEXT | {"format": name} for name in ("email", "ipv4", "uri")}),
        {"email": "a.b@example.org", "ipv4": "192.0.2.1", "uri": "https://example.org/a?b=c"},
    ),
    "integer": (WHOLE, -12),
    "range": (WHOLE | {"minimum": -7, "exclusiveMaximum": 130}, 129),
    "large": (WHOLE | {"minimum": 2**63}, 2**64),
    "fraction": (NUMBER | {"exclusiveMinimum": 0, "maximum": 0.25}, 0.125),
    "types": ({"type": ["number", "boolean", "null"]}, 1.5),
    "enum": ({"enum": ["red", 1, None, [1, 2], {"a": "b"}]}, {"a": "b"}),
    "non-ascii-enum": ({"enum": ["größer", "東京", "🙂", "Ελλάδα"]}, "🙂"),
    "typed-enum": (TEXT | {"enum": ["a", 1, "long"], "maxLength": 2}, "a"),
    "const": ({"const": 'a.*"\\\t\u2028'}, 'a.*"\\\t\u2028'),
    "flat": (record(name=TEXT, age=WHOLE, ok=FLAG), {"name": "Zoë", "age": 3, "ok": True}),
    "optional": (record("a", "c", a=WHOLE, b=FLAG, c=TEXT), {"b": False, "c": ""}),
    "all-optional": (record("a", "b", "c", a=NULL, b=FLAG, c=WHOLE), {"a": None, "c": 1}),
    "odd-keys": (record(**{"名前": FLAG, 'a"(b)\\': NULL}), {"名前": True, 'a"(b)\\': None}),
    "keyword-keys": (record(type=FLAG, enum=NULL), {"type": True, "enum": None}),
    "only-required": ({"required": ["a"], "additionalProperties": WHOLE}, {"a": 1}),
    "closed": (record("b", a=FLAG, b=False) | {"additionalProperties": False}, {"a": True}),
    "mapping": ({"type": "object", "additionalProperties": WHOLE}, {"é": 1, "b": 2}),
    "nested": (record(a=record(b=record(c=array(FLAG)))), {"a": {"b": {"c": [True]}}}),
    "counted": (array(WHOLE, minItems=2, maxItems=4), [1, 2, 3, 4]),
    "matrix": (array(array(NUMBER, minItems=1), maxItems=2), [[1.5], [0, -2]]),
    "records": (array(record("n", id=WHOLE, n=TEXT), minItems=1), [{"id": 1}, {"id": 2, "n": "ß"}]),
    "tuple": ({"prefixItems": [TEXT, FLAG], "items": NULL, "minItems": 3}, ["a", True, None]),
    "any-of": ({"anyOf": [record(a=WHOLE), array(TEXT), NULL]}, ["x"]),
    "one-of": ({"oneOf": [record(k={"const": 1}), record(k={"const": 2}), TEXT]}, {"k": 2}),
    "all-of": ({"allOf": [record(a=WHOLE), record(b=FLAG)]}, {"a": 1, "b": True}),
    "references": (
        record(a={"$ref": "#/$defs/n", "maximum": 5}) | {"$defs": {"n": WHOLE | {"minimum": 3}}},
        {"a": 4},
    ),
    "anything": ({}, {"a": [1, "b"]}),
    "pydantic": (
        Owner.model_json_schema(),
        {"id": _ID, "born": None, "pets": [{"kind": "dog", "size": "groß"}], "place": [1, 2.5]},
    ),
}
SCHEMAS = {name: schema for name, (schema, _) in EXAMPLES.items()}


def check(text, schema):
    checker = jsonschema.Draft202012Validator.FORMAT_CHECKER
    jsonschema.Draft202012Validator(schema, format_checker=checker).validate(json.loads(text))
