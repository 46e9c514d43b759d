"""The fields of a decoder, a processor or a term, from text. Each is read as its type says."""

import dataclasses
import enum
import functools
from collections.abc import Callable, Mapping
from typing import Any, Literal

import pydantic

from jaxgen import decoding
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.decoding.part import Part, alternatives, annotation
from jaxgen.errors import InputError, unknown_name
from jaxgen.generation.errors import as_input_errors
from jaxgen.generation.generator import Generator
from jaxgen.generation.loading import load
from jaxgen.user_code import is_user_name, resolve

MAX_PREFIX = 32_768  # characters

Values = Mapping[str, Any]
Reader = Callable[[str, Any, Generator], Any]
"""From a setting's key and value, and the generator that it is for, to the field's value."""

_PLAIN = bool, int, float, str, Literal


def find(role: str, value: Any, base: type, built_in: Mapping[str, type]) -> Any:
    """The class or the object that a value names, or is."""
    found = value
    if is_user_name(value) or (isinstance(value, str) and not built_in):
        found = resolve(value)
    elif isinstance(value, str):
        if value not in built_in:
            raise unknown_name(role, value, [*built_in, "FILE.py:NAME"])
        found = built_in[value]
    if not is_a(found, base):
        raise InputError(f"{role}: {value!s:.80} must subclass jaxgen.decoding.{base.__name__}.")
    return found


def class_of(part: Any) -> Any:
    return part if isinstance(part, type) else type(part)


def is_a(part: Any, base: type) -> bool:
    return base in class_of(part).__mro__


def changed(part: Any) -> dict[str, Any]:
    """The plain fields of an object that text can set, and that differ from their defaults."""
    own = dataclasses.fields(part) if part else ()
    values = ((f, getattr(part, f.name)) for f in own if f.name in readers(class_of(part)))
    return {f.name: value for f, value in values if type(value) in _PLAIN and value != f.default}


@functools.cache
def readers(kind: type[Part]) -> dict[str, Reader]:
    """For each field that text can set."""
    each = {field.name: _reader(kind, field) for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    return {name: reader for name, reader in each.items() if reader}


def build(
    part: Any, keys: Mapping[str, str], settings: Values, generator: Generator, **ready: Any
) -> Any:
    """An object of that class, or a changed copy. `keys` names the field that each key sets."""
    kind = class_of(part)
    fields = {field.name: field for field in dataclasses.fields(kind)}
    with as_input_errors():
        for key, name in keys.items():
            if key in settings:
                value = readers(kind)[name](key, settings[key], generator)
                check = fields[name].metadata.get("check")
                ready[name] = check(key, value) if check else value
        if part is not kind:
            return dataclasses.replace(part, **ready) if ready else part
        for name, field in fields.items():
            is_required = field.default is field.default_factory is dataclasses.MISSING
            if is_required and name not in ready:
                remedies = (f"Set {key}=VALUE" for key in keys if keys[key] == name)
                remedy = next(remedies, "Name an object instead")
                raise InputError(f"{kind.__name__} has no default for {name}. {remedy}.")
        return kind(**ready)


def _reader(owner: type[Part], field: dataclasses.Field) -> Reader | None:
    kind = annotation(owner, field)
    allowed = alternatives(kind)
    if spelling := field.metadata.get("spelt_as"):
        return {"pieces": _piece_ids, "text": _text_ids}[spelling]
    if allowed == [decoding.StepModel]:
        return _second_model
    if allowed == [Callable]:
        return _function
    if all(each in _PLAIN or isinstance(each, enum.EnumType) for each in allowed):
        return lambda key, value, _: plain(kind, key, value)
    if type(field.default) in _PLAIN:  # as in `scale: ArrayLike = 1.0`
        return lambda key, value, _: plain(type(field.default), key, value)
    return None


def plain(kind: Any, key: str, value: Any) -> Any:
    if kind is str and type(value) in (int, float):  # As it would come from the command line.
        value = str(value)
    try:
        return pydantic.TypeAdapter(kind).validate_python(value)
    except pydantic.ValidationError as error:
        raise InputError(f"{key}={value!s:.80}: {error.errors()[0]['msg']}.") from None


def _function(key: str, value: Any, generator: Generator) -> Callable:
    found = resolve(value) if isinstance(value, str) else value
    if not callable(found):
        raise InputError(f"{key}={value!s:.80} must name a function.")
    return found


def _piece_ids(key: str, value: Any, generator: Generator) -> list[int]:
    ids = {piece: index for index, piece in enumerate(generator.target.pieces)}
    pieces = str(value).split()
    for piece in pieces:
        if piece not in ids:
            raise InputError(
                f"{key}: '{piece:.80}' is not a piece of the target vocabulary, where ▁ "
                "stands for a space. To ban whole words, set banned=WORD|WORD."
            )
    return [ids[piece] for piece in pieces]


def _text_ids(key: str, value: Any, generator: Generator) -> list[int]:
    text, target = str(value), generator.target
    if len(text) > MAX_PREFIX:
        raise InputError(f"{key} is over the limit of {MAX_PREFIX:,} characters. Shorten it.")
    for word, ids in zip(text.split(), target.encode(text.split()), strict=True):
        if target.unknown_id in ids:
            raise InputError(f"{key}: the target vocabulary cannot spell '{word}'. Leave it out.")
    return generator.target_pieces(text)


def _second_model(key: str, value: Any, generator: Generator) -> decoding.StepModel:
    if hasattr(value, "step"):
        return value
    if isinstance(value, Generator):
        return _model_of(key, value, generator.source, generator.target)
    return _loaded(key, str(value), generator.source, generator.target, **generator.load_options)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=2)
def _loaded(key: str, run: str, source: Vocabulary, target: Vocabulary, **options: Any) -> Any:
    """A grid over a second model's weight holds one copy of that model."""
    return _model_of(f"{key}={run}", load(run, **options), source, target)


def _model_of(name: str, other: Generator, source: Vocabulary, target: Vocabulary) -> Any:
    for side, own in ("source", source), ("target", target):
        if getattr(other, side).pieces != own.pieces:
            raise InputError(
                f"{name} has another {side} vocabulary than the model being decoded. Name one "
                "with the same tokenizer, or train both on the same data and vocabulary settings."
            )
    return other.model
