"""The user's code in a config: objects as names, names as objects, and the files behind them."""

import ast
import importlib.util
import inspect
import re
import sys
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pydantic

from jaxgen import user_code
from jaxgen.errors import InputError, unknown_name

_NAME = re.compile(r"(.+?\.py|[\w.]+):(\w+(?:\(.*\))?)")  # A metric's settings follow its name.
_passed: dict[tuple[bytes | str, str], Any] = {}  # The objects that this process has named.


def split(name: object) -> tuple[str, str] | None:
    """The file or module and the name in it, or None for a built-in."""
    match = _NAME.fullmatch(str(name))
    return (match[1], match[2]) if match and match[1] != "hf" else None


def name_of(part: Any) -> str:
    """A name that stands for the object in this process, and for its definition in any other."""
    definition = part if hasattr(part, "__name__") else type(part)
    module = sys.modules[definition.__module__]
    file = getattr(module, "__file__", None) or ""
    is_script = file.endswith(".py") and not module.__package__
    name = f"{Path(file).absolute() if is_script else module.__name__}:"
    name += re.sub(r"\W", "", definition.__name__)
    remember(name, part)
    return name


def remember(name: str, part: Any) -> None:
    """From now on in this process, the name stands for this object."""
    _passed[_identity(name)] = part


def passed(name: str) -> Any:
    """The object that `name_of` was given, so that its script need not run again; or the name."""
    return _passed.get(_identity(name), name) if split(name) else name


def resolve(name: str) -> Any:
    part = passed(name)
    return user_code.resolve(part) if isinstance(part, str) else part


def files_of(name: str) -> dict[str, bytes]:
    """The named file, then those beside it that it imports. A library's code has none."""
    path = _file_of(name)
    if path is None:
        return {}
    files, waiting = {}, [path]
    for file in waiting:
        if (relative := file.relative_to(path.parent).as_posix()) not in files:
            files[relative] = file.read_bytes()
            waiting += _neighbours(file, path.parent)
    return files


def source_of(name: str) -> list[bytes]:
    """All that an edit may change. For a module that needs its package, that is the package."""
    place, _ = split(name) or ("", "")
    package = place.partition(".")[0]
    if (files := files_of(name)) or place.endswith(".py") or package in ("", "__main__", "jaxgen"):
        return list(files.values())
    folders = getattr(importlib.util.find_spec(package), "submodule_search_locations", None) or ()
    return [file.read_bytes() for folder in folders for file in sorted(Path(folder).rglob("*.py"))]


def same(name: str, other: str) -> bool:
    """Whether two names stand for the same code, wherever its files lie."""
    first, second = (
        (list(files_of(each).values()) or each, (split(each) or ("", each))[1])
        for each in (name, other)
    )
    return first == second


def arguments_for(cls: Any, values: Mapping[str, Any], group: str, skip: int = 0) -> dict[str, Any]:
    """`values` as the types of the constructor's parameters, less the first `skip` of those."""
    listed = list(inspect.signature(cls.__init__, eval_str=True).parameters.values())[1 + skip :]
    named = {
        one.name: one for one in listed if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
    }
    takes_any = any(one.kind == one.VAR_KEYWORD for one in listed)
    for key in values.keys() - named.keys():
        if not (takes_any or named):
            raise InputError(f"{cls.__name__} has no settings. Leave out {group}.{key}.")
        if not takes_any:
            known = (f"{group}.{name}" for name in named)
            raise unknown_name(f"setting of {cls.__name__}:", f"{group}.{key}", known)
    arguments = dict(values)
    for key, parameter in named.items():
        if key in values:
            arguments[key] = _as_type(values[key], parameter, f"{group}.{key}")
        elif parameter.default is parameter.empty:
            raise InputError(f"{cls.__name__} needs the setting {group}.{key}.")
    return arguments


def _as_type(value: Any, parameter: inspect.Parameter, key: str) -> Any:
    kind = parameter.annotation
    if kind is parameter.empty:
        by_default = {bool: bool, int: int | float, float: float, str: str, tuple: tuple}
        kind = typing.Any if value is None else by_default.get(type(parameter.default), typing.Any)
    lenient = pydantic.ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True)
    try:
        return pydantic.TypeAdapter(kind, config=lenient).validate_python(value)
    except pydantic.ValidationError as error:
        raise InputError(f"{key}={value}: {error.errors()[0]['msg']}.") from None


def _identity(name: str) -> tuple[bytes | str, str]:
    place, inner = split(name) or ("", name)
    path = _file_of(name)
    return path.read_bytes() if path else place, inner


def _file_of(name: str) -> Path | None:
    """A module that imports from its own package cannot be run as a file."""
    place, _ = split(name) or ("", "")
    if place.endswith(".py"):
        return path if (path := Path(place).expanduser()).is_file() else None
    if not place or place == "__main__" or not importlib.util.find_spec(place.partition(".")[0]):
        return None
    path = Path(getattr(importlib.util.find_spec(place), "origin", None) or "")
    is_whole = path.suffix == ".py" and not {"", place.partition(".")[0]} & set(_imports(path))
    return path if is_whole else None


def _neighbours(file: Path, home: Path) -> Iterator[Path]:
    for name in sorted(set(_imports(file)) - {"", "jaxgen"}):
        yield from home.glob(f"{name}.py")
        if (home / name / "__init__.py").is_file():
            yield from sorted((home / name).rglob("*.py"))


def _imports(file: Path) -> Iterator[str]:
    """The top-level names that a file imports from. A relative import gives an empty one."""
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "" if node.level else str(node.module).partition(".")[0]
