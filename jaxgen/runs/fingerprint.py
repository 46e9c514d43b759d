"""A digest of whatever decides a search's outputs, so that saved ones are never served stale."""

import functools
import hashlib
import pickle
import sys
import types
import uuid
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxgen
from jaxgen.settings import Settings

_KNOWN = {"jaxgen", "jax", "jaxlib", "flax", "numpy", *sys.stdlib_module_names}


def fingerprint(*values: Any) -> str:
    """Equal for equal contents, in any process.

    A caller's own classes and functions may have been edited, and may depend on anything, so a
    value that holds one gets a digest that never recurs.
    """
    digest = hashlib.sha256()
    try:
        _Walker(digest).dump(values)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RecursionError):
        return uuid.uuid4().hex
    return digest.hexdigest()[:32]


@functools.cache
def installation() -> str:
    """The code that decodes, which researchers edit with no change of version, and the device."""
    root = Path(jaxgen.__file__).parent
    packages = "constraints", "data", "decoding", "generation", "metrics", "models"
    code = [path.read_bytes() for name in packages for path in sorted(root.glob(f"{name}/**/*.py"))]
    return fingerprint(code, jax.__version__, jax.devices()[0].device_kind)


class _Walker(pickle.Pickler):
    """Pickle knows how to walk any object. Its stream goes into the digest, and is never kept."""

    def __init__(self, digest: Any) -> None:
        super().__init__(types.SimpleNamespace(write=digest.update))
        self.fast = True  # Otherwise the stream tells shared objects from equal ones.

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, type | types.FunctionType):
            if value.__module__.partition(".")[0] not in _KNOWN:
                raise pickle.PicklingError("not our code")
            held = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
            return [value.__module__, value.__qualname__, *held]
        if isinstance(value, jax.Array | np.ndarray):
            return [str(value.dtype), value.shape, np.asarray(value).tobytes()]
        if isinstance(value, Settings):  # Its pickle also tells which defaults were spelt out.
            return [type(value), value.flat()]
        if isinstance(value, set | frozenset):
            return sorted(map(fingerprint, value))
        return None
