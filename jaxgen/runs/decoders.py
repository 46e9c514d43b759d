"""Decoders by name, from settings given as text."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import pydantic

from jaxgen import decoding
from jaxgen.errors import InputError, unknown_name
from jaxgen.runs.generator import Generator

DECODERS: dict[str, type[decoding.Decoder]] = {"greedy": decoding.Greedy, "beam": decoding.Beam}


def make_decoder(name: str, settings: Mapping[str, Any], generator: Generator) -> decoding.Decoder:
    if name not in DECODERS:
        raise unknown_name("decoder", name, DECODERS)
    types = {field.name: field.type for field in dataclasses.fields(DECODERS[name])}  # type: ignore[arg-type]
    values = {}
    for key, value in settings.items():
        if key not in types or key in ("processors", "terms"):
            raise unknown_name(f"{name} setting", key, set(types) - {"processors", "terms"})
        try:
            values[key] = pydantic.TypeAdapter(types[key]).validate_python(value)
        except pydantic.ValidationError as error:
            raise InputError(f"{key}={value}: {error.errors()[0]['msg']}.") from None
    try:
        return DECODERS[name](**values)
    except ValueError as error:
        raise InputError(str(error)) from None
