"""Typed settings, from YAML and from `key=value` overrides.

Scalars stay text until a field's type says what they are, so `3e-4` is a number where a number is
wanted and `no` is a language code where a string is.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import pydantic
import yaml

from jaxgen import user_code
from jaxgen.errors import InputError, unknown_name

MAX_YAML_BYTES = 500_000
MAX_YAML_VALUES = 200_000  # with aliases written out
# Text from a web page may have one in an indent or after a key, and it looks like any space.
_NO_BREAK_SPACE = re.compile(rb"(?m)^[ -]*([\w.-]+:)?\xc2\xa0")


class Settings(pydantic.BaseModel):
    """A frozen, hashable group of settings."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Build from plain values, whose keys may be nested or dotted."""
        known = cls.keys_allowed_with(flatten(values))
        # YAML reads a group with nothing under it as null.
        groups = {key.rpartition(".")[0] for key in known}
        flat = {k: v for k, v in flatten(values).items() if not (v is None and k in groups)}
        for key in flat:
            if key not in known:
                raise unknown_name("setting", key, known)
        try:
            return cls.model_validate(nest(flat))
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "value_error":
                cause = problem["ctx"]["error"]
                raise cause if user_code.is_to_blame(cause) else InputError(str(cause)) from None
            if problem["type"] == "missing":
                raise InputError(f"The setting '{key}' is required.") from None
            raise InputError(f"{key}={problem['input']}: {problem['msg']}.") from None

    @classmethod
    def keys_allowed_with(cls, given: Mapping[str, Any]) -> list[str]:
        """A subclass may let some of the settings decide which others there are."""
        return list(cls.dotted_keys())

    @classmethod
    def dotted_keys(cls) -> Iterator[str]:
        for name, field in cls.model_fields.items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                yield from (f"{name}.{key}" for key in field.annotation.dotted_keys())
            else:
                yield name

    def flat(self) -> dict[str, Any]:
        """Every setting under its dotted key, as JSON would hold it."""
        return flatten(self.model_dump(mode="json"))


def flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            flat[str(key)] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for dotted, value in flat.items():
        *groups, key = dotted.split(".")
        group = nested
        for name in groups:
            group = group.setdefault(name, {})
        group[key] = value
    return nested


class _TextLoader(yaml.BaseLoader):
    """Reads every scalar as text, but for an unquoted `null` or nothing at all."""

    def construct_scalar(self, node: Any) -> Any:
        text, mark = super().construct_scalar(node), node.start_mark
        # With a no-break space, a key and its value can be valid YAML: as one text.
        is_pasted = node.style is None and _NO_BREAK_SPACE.match(text.encode())
        if is_pasted and not mark.buffer[mark.pointer - mark.column : mark.pointer].strip():
            raise yaml.MarkedYAMLError(problem_mark=mark)
        return None if node.style is None and text in ("null", "~", "") else text

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue  # PyYAML refuses these itself.
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: str | Path) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        data = file.read(MAX_YAML_BYTES + 1)
    if len(data) > MAX_YAML_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_YAML_BYTES:,} bytes for settings. Name a YAML file."
        )
    try:
        values = yaml.load(data.decode("utf-8-sig"), _TextLoader)
    except (UnicodeDecodeError, yaml.reader.ReaderError):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = "a tab. Use spaces" if "'\\t'" in str(error.problem) else error.problem
        if pasted := _NO_BREAK_SPACE.search(data):
            line = data.count(b"\n", 0, pasted.start()) + 1
            problem = "a no-break space. Use a plain one"
        raise InputError(f"{path}, line {line}: not valid YAML: {problem}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to hold settings.") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{path} must hold 'key: value' lines.")
    _check_expanded_size(values, path)
    return values or {}


def _check_expanded_size(values: Any, path: str | Path) -> None:
    found = [values]
    for value in found:
        found += value.values() if isinstance(value, dict) else value if type(value) is list else ()
        if len(found) > MAX_YAML_VALUES:
            raise InputError(
                f"{path} is over the limit of {MAX_YAML_VALUES:,} values. Use fewer aliases."
            )


def parse_overrides(
    overrides: Iterable[str], given: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Adds `key=value` flags to the settings `given` by other flags. No key may have two values.

    >>> parse_overrides(["a.b=1", "c=null"])
    {'a.b': '1', 'c': None}
    """
    values = dict(given or {})
    for override in overrides:
        name, equals, text = override.partition("=")
        key, value = name.strip(), None if text == "null" else text
        if not equals or not key:
            raise InputError(f"'{override}' is not a setting. Write it as key=value.")
        if str(values.setdefault(key, value)) != str(value):
            raise InputError(f"{key} is given twice, as {values[key]} and as {text}. Give it once.")
    return values
