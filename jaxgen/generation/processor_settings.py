"""Processors and objective terms from settings: those that a key switches on, and the user's."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from jaxgen import decoding
from jaxgen.errors import InputError
from jaxgen.generation import fields
from jaxgen.generation.generator import Generator

_BASES = {"processors": decoding.Processor, "terms": decoding.Term}


def built_in_keys(role: str) -> list[str]:
    """`role` is `processors` or `terms`."""
    return [key for kind in _built_in(role) for key in kind.text_settings]


def built_in_parts(role: str, settings: Mapping[str, Any], generator: Generator) -> Iterator[Any]:
    """A size of 0 switches its part off. A weight of 0 does not, so that a grid compiles once."""
    for kind in _built_in(role):
        (switch, field), *others = kind.text_settings.items()
        value = settings.get(switch, "")
        if value == "":
            for key, _ in others:
                if key in settings:
                    raise InputError(f"{key} has no effect alone. Set {switch} too.")
        elif field is None:
            if fields.plain(bool, switch, value):
                yield kind()
        elif value not in (0, "0") or not kind.__dataclass_fields__[field].metadata.get("static"):
            yield fields.build(kind, kind.text_settings, settings, generator)


def users_parts(
    role: str, settings: Mapping[str, Any], taken: Collection[str]
) -> list[tuple[Any, dict[str, str]]]:
    """Each class or object that `settings[role]` names, and the field that each of its keys sets.

    A field is `processors.FIELD` or `CLASS.FIELD`, or just `FIELD` if nothing else has that name.
    """
    given = settings.get(role) or ()
    if isinstance(given, str):
        given = [name.strip() for name in re.split("[,|]", given)]
    found: list[tuple[Any, dict[str, str]]] = []
    for value in given if isinstance(given, list | tuple) else [given]:
        part = fields.find(role, value, _BASES[role], {})
        kind = fields.class_of(part)
        keys = {
            key: field
            for field in fields.readers(kind)
            for key in (field, f"{role}.{field}", f"{kind.__name__}.{field}")
            if key not in taken
        }
        found.append((part, keys))
        taken = {*taken, *fields.readers(kind)}
    return found


def _built_in(role: str) -> list[Any]:
    classes = (each for each in vars(decoding).values() if isinstance(each, type))
    return [each for each in classes if issubclass(each, _BASES[role]) and each.text_settings]
