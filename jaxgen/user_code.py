"""The user's own parts, named as `FILE.py:NAME` or `MODULE:NAME`."""

import functools
import hashlib
import importlib
import re
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from jaxgen.errors import InputError, unknown_name

_NAME = re.compile(r"(?P<place>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d]\w*)")
_packages: set[str] = set()  # Those that the user's parts came from.


def is_user_name(text: object) -> bool:
    """
    >>> [is_user_name(text) for text in ("mine.py:GRU", "lab.models:GRU", "beam", "hf:gpt2")]
    [True, True, False, False]
    """
    return isinstance(text, str) and bool(_NAME.fullmatch(text)) and not text.startswith("hf:")


def resolve(text: str) -> Any:
    """Runs the file or imports the module. An error in its code keeps its traceback."""
    if not (match := _NAME.fullmatch(text)):
        raise InputError(f"Write '{text}' as FILE.py:NAME or MODULE:NAME.")
    place, name = match.groups()
    module = _from_file(Path(place)) if place.endswith(".py") else _imported(place)
    if not hasattr(module, name):
        own = (key for key, value in vars(module).items() if callable(value) and key[0] != "_")
        raise unknown_name(f"name in {place}:", name, own)
    part = getattr(module, name)
    _remember(getattr(part, "__module__", None) or module.__name__)
    return part


def is_to_blame(error: BaseException) -> bool:
    """Whether the error passed through code that `resolve` found, and so needs its traceback."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(_package(frame.f_globals.get("__name__", "")) in _packages for frame in frames)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _remember(module: str) -> None:
    if _package(module) not in {"jaxgen", *sys.stdlib_module_names}:
        _packages.add(_package(module))


def _from_file(path: Path) -> types.ModuleType:
    if not path.expanduser().is_file():
        raise InputError(f"{path} is not a file. A relative path starts from {Path.cwd()}.")
    path = path.expanduser().resolve()
    return _run(path, path.read_bytes())


@functools.cache
def _run(path: Path, source: bytes) -> types.ModuleType:
    """Once for each text of the file: the same classes compile nothing, and an edit is seen."""
    stem, version = re.sub(r"\W", "_", path.stem), hashlib.sha256(source).hexdigest()[:10]
    module = types.ModuleType(f"{stem}_{version}")
    module.__file__ = str(path)
    _remember(module.__name__)
    sys.modules[module.__name__] = module  # Dataclasses look their module up there.
    # As for a script, the files beside it can be imported.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(source, path, "exec"), vars(module))
    return module


def _imported(name: str) -> types.ModuleType:
    _remember(name)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f"There is no module '{name}'. Install it, or name a file as FILE.py:NAME."
        ) from None
