"""The base of decoders, processors and objectives: checked, frozen dataclasses that are pytrees."""

import dataclasses
import enum
import functools
import inspect
import math
import sys
import types
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Literal, Union, dataclass_transform, get_args, get_origin

import jax
import jax.numpy as jnp
import numpy as np


class DecodingError(ValueError):
    """A setting or an argument that cannot be decoded with."""


def static(*, default: Any = dataclasses.MISSING) -> Any:
    """A field that is compiled in: a new value makes a new program."""
    return dataclasses.field(default=default, metadata={"static": True})


def choice(*, default: Any, among: Collection[Any]) -> Any:
    """A static field with a few allowed values."""

    def check(name: str, value: Any) -> Any:
        if value not in tuple(among):
            allowed = ", ".join(map(str, among))
            hint = f" For the exponent, set alpha={value}." if _is_exponent(name, value) else ""
            raise DecodingError(f"{name} must be one of {allowed}, not {value!r}.{hint}")
        return value

    return dataclasses.field(default=default, metadata={"static": True, "check": check})


def _is_exponent(name: str, value: Any) -> bool:
    """Other tools give this name to the number that we call alpha."""
    return name == "length_penalty" and str(value).lstrip("-").replace(".", "", 1).isdecimal()


def integer(
    *, default: Any = dataclasses.MISSING, low: int = 1, high: int = 2**31 - 1, static: bool = True
) -> Any:
    """A whole number from `low` to `high`. It is static unless it sets no shape."""

    def check(name: str, value: Any) -> Any:
        if isinstance(value, jax.core.Tracer) and not static:
            return jnp.asarray(value, jnp.int32)
        array = np.asarray(value)
        if array.ndim or array.dtype.kind not in "iu" or not low <= array <= high:
            raise DecodingError(
                f"{name} must be a whole number from {low} to {high}, not {value!r}."
            )
        return int(array)

    return dataclasses.field(default=default, metadata={"static": static, "check": check})


def number(
    *, default: Any = dataclasses.MISSING, low: float = -math.inf, high: float = math.inf
) -> Any:
    """A finite number from `low` to `high`. It is a leaf, so a new value compiles nothing."""

    def check(name: str, value: Any) -> Any:
        if isinstance(value, jax.core.Tracer):
            return jnp.asarray(value, jnp.float32)
        array = np.asarray(value)
        is_number = not array.ndim and array.dtype.kind in "iuf"
        if not (is_number and low <= array <= high and abs(float(array)) < 1e38):
            allowed = f"a finite number from {low:g} to {high:g}"
            raise DecodingError(f"{name} must be {allowed}, not {value!r}.")
        return float(array)  # One type for 1, 1.0 and float32(1), each of which would retrace.

    return dataclasses.field(default=default, metadata={"check": check})


@dataclass_transform(
    kw_only_default=True, frozen_default=True, field_specifiers=(static, choice, integer, number)
)
class Part:
    """Every subclass becomes a frozen, keyword-only dataclass, registered as a pytree.

    A plain field is static if its annotation says that it can be no array, as `int` and `str` do.
    """

    text_settings: ClassVar[Mapping[str, str | None]] = {}
    """The field that each setting fills, where their names differ. A processor or a term is
    switched on by its first setting, which maps to None if it is only a switch."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        jax.tree_util.register_pytree_with_keys(cls, _flatten, functools.partial(_unflatten, cls))

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            is_unset = value is None and field.default is None
            if "check" in field.metadata and not is_unset:
                self._set(field.name, field.metadata["check"](field.name, value))
            elif field.type in (float, "float") and isinstance(value, int | np.number):
                self._set(field.name, float(value))  # Another type would compile again.

    def _set(self, name: str, value: Any) -> None:
        """Normalise a field. For constructors only."""
        object.__setattr__(self, name, value)


def is_concrete(value: Any) -> bool:
    return not isinstance(value, jax.core.Tracer)


def annotation(cls: type, field: dataclasses.Field) -> Any:
    """A field's type, also if it was written as a string."""
    if not isinstance(field.type, str):
        return field.type
    owner = next(base for base in cls.__mro__ if field.name in inspect.get_annotations(base))
    try:
        return eval(field.type, getattr(sys.modules.get(owner.__module__), "__dict__", {}))
    except NameError:  # It is imported for type checkers only.
        return Any


def alternatives(kind: Any) -> list[Any]:
    """The types that an annotation allows, other than None, without their parameters."""
    members = get_args(kind) if get_origin(kind) in (Union, types.UnionType) else (kind,)
    return [get_origin(member) or member for member in members if member is not types.NoneType]


def _is_static(cls: type, field: dataclasses.Field) -> bool:
    if field.metadata:
        return field.metadata.get("static", False)
    kinds = alternatives(annotation(cls, field))
    plain = int, bool, str, Literal, Callable
    return all(kind in plain or isinstance(kind, enum.EnumType) for kind in kinds)


@functools.cache
def _layout(cls: type) -> tuple[list[str], list[str]]:
    """The static fields and the others. It is read late: unpickling fills a class in afterwards."""
    fields = dataclasses.fields(cls)
    fixed = [field.name for field in fields if _is_static(cls, field)]
    return fixed, [field.name for field in fields if field.name not in fixed]


def _flatten(part: Part) -> tuple[list, tuple]:
    fixed, leaves = _layout(type(part))  # type: ignore[arg-type]
    children = [(jax.tree_util.GetAttrKey(name), getattr(part, name)) for name in leaves]
    return children, tuple(getattr(part, name) for name in fixed)


def _unflatten(cls: type, values: tuple, children: Any) -> Part:
    # JAX rebuilds pytrees around placeholders, which the constructor's checks would refuse.
    part: Part = object.__new__(cls)
    fixed, leaves = _layout(cls)
    part.__dict__.update(zip(fixed + leaves, (*values, *children), strict=True))
    return part
