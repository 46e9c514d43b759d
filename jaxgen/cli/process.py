"""Settings of the whole process, which a command may change and a library may not."""

import atexit
import ctypes
import gc
import importlib.util
import os
import platform
from pathlib import Path

# For each of glibc's settings: its environment variable, its number for mallopt, and our value.
_ALLOCATOR = (
    ("MALLOC_MMAP_MAX_", -4, 0),
    ("MALLOC_TRIM_THRESHOLD_", -1, 2**31 - 1),
    ("MALLOC_ARENA_MAX", -8, 1),
)


def set_up() -> None:
    _keep_compiled_programs()
    # Importing and tracing make a million objects that all stay alive, so collect seldom.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _keep_compiled_programs() -> None:
    # Through the environment, so that commands with no use for jax do not import it.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxgen" / "xla"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def keep_freed_memory() -> None:
    """XLA allocates its scratch anew for each step, and glibc would fault in every page again.

    Only for training on a CPU: the compiler's threads then queue for one arena, and take longer.
    """
    has_accelerator = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    if has_accelerator or platform.libc_ver()[0] != "glibc":
        return
    for name, number, value in _ALLOCATOR:
        if name not in os.environ:
            os.environ[name] = str(value)  # for a sweep's workers
            ctypes.CDLL(None).mallopt(number, value)
