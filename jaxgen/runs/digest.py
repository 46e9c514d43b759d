"""The one digest of settings, data and code, by which saved results are known."""

import functools
import hashlib
import inspect
import json
import os
import pickle
import sys
import types
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jaxgen.settings import Settings

_PACKAGE = Path(__file__).parents[1]


def digest(value: Any) -> str:
    """Equal for equal contents, in any process. A `Path` stands for what it holds.

    The user's own classes and functions count with their code. A value that cannot be read, such
    as an open file, gets a digest that never recurs. Stored sweeps hold digests of plain values
    and of paths, so those must never change.

    >>> digest({"seed": 1, "layers": [2, 3]}) == digest({"layers": (2, 3), "seed": 1})
    True
    """
    text = json.dumps(value, sort_keys=True, default=contents)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def package_code(*parts: str) -> str:
    """Of these folders and files of jaxgen, which researchers edit with no change of version."""
    files = (file for part in parts for file in (_PACKAGE / part, *_PACKAGE.glob(f"{part}/**/*")))
    return digest([file.read_text("utf-8") for file in sorted(files) if file.match("[!.]*.py")])


def named_files(settings: Mapping[str, Any]) -> list[Path]:
    """The files, runs and models that these settings name, which can change under them."""
    names = (os.fspath(value) for value in settings.values() if isinstance(value, str | Path))
    paths = map(os.path.expanduser, names)  # Path's own methods raise for text that is no path.
    marks = "", "/run.json", "/config.json"
    return [Path(p) for p in paths if any(os.path.isfile(p + mark) for mark in marks)]  # noqa: PTH113


def contents(value: Any) -> str:
    """What stands in a digest for a path, or for any other value that JSON cannot hold."""
    if not isinstance(value, Path):
        return _Walker().hexdigest(value)
    if value.is_dir():  # Of a run, only the weights count.
        best = value / "checkpoints" / "best"
        folder = next(filter(Path.is_dir, (best, best.parent, value)))
        return digest(sorted(contents(file) for file in folder.rglob("[!.]*") if file.is_file()))
    with value.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Walker(pickle.Pickler):
    """Pickle knows how to walk any object. Its stream goes into a hash, and is never kept."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._seen: set[Any] = set()
        super().__init__(types.SimpleNamespace(write=self._hash.update))
        self.fast = True  # Otherwise the stream tells shared objects from equal ones.

    def hexdigest(self, value: Any) -> str:
        try:
            self.dump(value)
        except (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError):
            return uuid.uuid4().hex
        return self._hash.hexdigest()

    def persistent_id(self, value: Any) -> Any:
        """What stands in the stream for a value that pickle would copy, refuse or only name."""
        if isinstance(value, type | types.FunctionType | types.ModuleType):
            is_new = value not in self._seen  # Code may refer to itself.
            self._seen.add(value)
            return [value.__name__, _definition(value) if is_new else None]
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if hasattr(type(value), "__dlpack__"):  # An array, of any library, is read in place.
            import numpy as np

            array = np.ascontiguousarray(value)
            self._hash.update(array.reshape(-1).view(np.uint8).data)
            return [str(array.dtype), np.shape(value)]
        if isinstance(value, Settings):  # Its pickle also tells which defaults were spelt out.
            return [type(value), value.flat()]
        if isinstance(value, set | frozenset):
            return sorted(map(digest, value))
        if isinstance(value, property | functools.cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if (callable(value) or isinstance(value, classmethod)) and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        return None


def _definition(value: Any) -> Any:
    """The user's code as it was loaded, with all that it uses. A library's is known by name."""
    if isinstance(value, types.FunctionType):
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        if not _is_users(scope := value.__globals__):
            return [scope["__name__"], getattr(value, "__wrapped__", held)]
        used = {name: scope[name] for name in _names(value.__code__) if name in scope}
        return [value.__code__, value.__defaults__, value.__kwdefaults__, held, used]
    module = inspect.getmodule(value)
    if module and not _is_users(vars(module)):
        return module.__name__
    members = {
        name: member
        for name, member in vars(value).items()
        if not name.startswith(("__", "_abc_"))
        or (inspect.isfunction(member) and not name.startswith("__annotate"))
    }
    return [getattr(value, "__bases__", ()), members]


def _is_users(scope: Mapping[str, Any]) -> bool:
    top = scope.get("__name__", "").partition(".")[0]
    is_installed = {"site-packages", "dist-packages"} & set(Path(scope.get("__file__") or "").parts)
    return not (top == "jaxgen" or top in sys.stdlib_module_names or is_installed)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from (name for name in code.co_names if not name.startswith("__"))
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)
