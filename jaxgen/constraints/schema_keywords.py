"""A JSON Schema, reduced to the keywords that we enforce. Any other is refused by name."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import jsonschema
import referencing.exceptions
import referencing.jsonschema

from jaxgen.constraints import limits
from jaxgen.constraints.json_scalars import FORMATS
from jaxgen.constraints.regexes import regex_acceptor
from jaxgen.errors import InputError

Schema = dict[str, Any]

KEYWORDS_OF_TYPE = {
    "object": ("properties", "required", "additionalProperties"),
    "array": ("items", "prefixItems", "minItems", "maxItems"),
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
_ENFORCED = {"type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"}.union(
    *KEYWORDS_OF_TYPE.values()
)
# These ask nothing of a value. OpenAPI's `discriminator` is a hint for readers of a `oneOf`.
_ANNOTATIONS = {
    *("$schema", "$comment", "$defs", "definitions", "title", "description", "default"),
    *("examples", "example", "deprecated", "readOnly", "writeOnly", "discriminator"),
}


def simplified(schema: Any) -> Schema:
    """An equal schema without references, annotations, `const`, `allOf` or `oneOf`.

    An `anyOf` or an `enum` in it has no other keyword beside it.
    """
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        place = "/".join(["#", *map(str, error.path)])
        raise InputError(
            f"at {place}, {error.message:.200}, as JSON Schema 2020-12 asks."
        ) from None
    return _Reader(schema).read(schema, "#", ())


def types_of(schema: Schema) -> list[str]:
    """The types that it names, or else those that its keywords speak of."""
    if "type" in schema:
        return [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    return [name for name, keywords in KEYWORDS_OF_TYPE.items() if schema.keys() & keywords]


class _Reader:
    def __init__(self, root: Any) -> None:
        resource = referencing.jsonschema.DRAFT202012.create_resource(root)
        self.resolver = referencing.Registry().resolver_with_root(resource)  # It fetches nothing.
        self.parts = 0

    def read(self, schema: Any, place: str, within: tuple[str, ...]) -> Schema:
        """`within` holds the references that were followed to get here."""
        self.count()
        if isinstance(schema, bool):
            return {} if schema else {"enum": []}

        def inner(part: Any, *path: object) -> Schema:
            return self.read(part, "/".join([place, *map(str, path)]), within)

        own: Schema = {}
        others = []  # The value must fit these too.
        for keyword, value in _enforced(schema, place):
            match keyword:
                case "$ref":
                    target = self.follow(value, place, within)
                    others.append(self.read(target, value, (*within, value)))
                case "const" | "enum":
                    others.append({"enum": value if keyword == "enum" else [value]})
                case "properties":
                    own[keyword] = {
                        name: inner(part, keyword, name) for name, part in value.items()
                    }
                case "items" | "additionalProperties":
                    own[keyword] = inner(value, keyword)
                case "prefixItems" | "allOf" | "anyOf" | "oneOf":
                    parts = [inner(part, keyword, n) for n, part in enumerate(value)]
                    if keyword == "prefixItems":
                        own[keyword] = parts
                    elif keyword == "oneOf" and _any_overlap(parts):
                        remedy = "Use anyOf, or give them different types or constants"
                        raise _refusal(keyword, place, f"as a value may fit two choices. {remedy}")
                    else:
                        others += parts if keyword == "allOf" else [{"anyOf": parts}]
                case _:
                    self.count(len(value) if keyword == "required" else 0)
                    own[keyword] = value
        for other in others:
            own = self.both(own, other, place)
        return own

    def count(self, parts: int = 1) -> None:
        self.parts += parts
        if self.parts > limits.SCHEMA_PARTS:
            raise InputError(f"it is over the limit of {limits.SCHEMA_PARTS:,} parts. Simplify it.")

    def follow(self, reference: str, place: str, within: tuple[str, ...]) -> Any:
        if reference == "#" or reference in within:
            raise _refusal("$ref", place, "as it is recursive. Write out the levels that you need")
        try:
            found = self.resolver.lookup(reference).contents
            jsonschema.Draft202012Validator.check_schema(found)
        except (referencing.exceptions.Unresolvable, jsonschema.SchemaError, ValueError, TypeError):
            remedy = f"as {reference!r} is no schema in this file. Put it in $defs"
            raise _refusal("$ref", place, remedy) from None
        return found

    def both(self, first: Schema, second: Schema, place: str) -> Schema:
        """A schema for the values that fit both."""
        if not first or not second:
            return first or second
        self.count()
        for one, other in (first, second), (second, first):
            if "enum" in one:
                return {"enum": [value for value in one["enum"] if _fits(value, other, _Formats())]}
        if "anyOf" in first:
            return {"anyOf": [self.both(each, second, place) for each in first["anyOf"]]}
        if "anyOf" in second:
            return {"anyOf": [self.both(first, each, place) for each in second["anyOf"]]}

        merged = first | second
        for keyword in first.keys() & second.keys():
            ours, theirs = first[keyword], second[keyword]
            if keyword == "required":
                merged[keyword] = list(dict.fromkeys(ours + theirs))
            elif keyword == "type":
                if not (types := _shared_types(first, second)):
                    return {"enum": []}
                merged[keyword] = types
            elif keyword == "properties":
                shared = {n: self.both(ours[n], theirs[n], place) for n in ours if n in theirs}
                merged[keyword] = ours | theirs | shared
            elif ours != theirs:
                raise _refusal(keyword, place, "as it is given twice there. Give it once")
        for rest, named in ("additionalProperties", "properties"), ("items", "prefixItems"):
            for one in first, second:  # `rest` covers whatever its own schema does not name.
                if one.get(rest) and len(one.get(named, ())) < len(merged.get(named, ())):
                    raise _refusal(rest, place, f"beside the {named} of another schema. Join them")
        return merged


def _enforced(schema: Schema, place: str) -> Iterator[tuple[str, Any]]:
    for keyword, value in schema.items():
        asks_nothing = keyword in _ANNOTATIONS or keyword.startswith("x-")
        if (
            asks_nothing
            or (keyword, place) == ("$id", "#")
            or (keyword, value) == ("uniqueItems", False)
        ):
            continue
        if keyword not in _ENFORCED:
            raise _refusal(keyword, place, "while decoding. Remove it, and check it afterwards")
        if keyword == "format" and value not in FORMATS:
            raise _refusal(keyword, place, f"for {value!r}. Give a pattern or {', '.join(FORMATS)}")
        if keyword == "pattern":
            try:
                regex_acceptor(value)
            except InputError as error:
                raise InputError(f"'pattern' at {place} cannot be enforced. {error}") from None
        yield keyword, value


def _refusal(keyword: str, place: str, rest: str) -> InputError:
    return InputError(f"'{keyword}' at {place} cannot be enforced {rest}.")


def _fits(value: Any, schema: Schema, formats: Any = None) -> bool:
    return jsonschema.Draft202012Validator(schema, format_checker=formats).is_valid(value)


class _Formats:
    """What `jsonschema` asks about formats. Its own checker skips those whose packages it lacks."""

    def check(self, value: Any, name: str) -> None:
        if isinstance(value, str) and not re.fullmatch(FORMATS[name], value):
            raise jsonschema.exceptions.FormatError(name)


def _shared_types(first: Schema, second: Schema) -> list[str]:
    def covered(schema: Schema) -> list[str]:
        return types_of(schema) + ["integer"] * ("number" in types_of(schema))

    return [name for name in covered(first) if name in covered(second)]


def _any_overlap(choices: list[Schema]) -> bool:
    return any(itertools.starmap(_may_overlap, itertools.combinations(choices, 2)))


def _may_overlap(first: Schema, second: Schema) -> bool:
    """False only if no value fits both: they differ in type, constants or a required field."""
    for one, other in (first, second), (second, first):
        if "anyOf" in one:
            return any(_may_overlap(each, other) for each in one["anyOf"])
        if "enum" in one:
            return any(_fits(value, other) for value in one["enum"])
    if "type" not in first or "type" not in second:
        return True
    if (types := _shared_types(first, second)) != ["object"]:
        return bool(types)

    def field(schema: Schema, name: str) -> Schema:
        return schema.get("properties", {}).get(name, schema.get("additionalProperties", {}))

    required = first.get("required", []) + second.get("required", [])
    return all(_may_overlap(field(first, name), field(second, name)) for name in required)
