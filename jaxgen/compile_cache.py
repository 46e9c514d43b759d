"""Repairs JAX's cache of compiled programs.

JAX writes an entry in place, so a kill or a full disk can cut it short. It never replaces an entry,
and would warn and compile that program again in every later process.
"""

import functools
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache


@functools.cache
def repair_on_read() -> None:
    """From now on, an entry that cannot be read is deleted, so that JAX writes it again."""
    read = compilation_cache.get_executable_and_time

    def read_or_delete(cache_key: str, *arguments: Any, **options: Any) -> tuple[Any, int | None]:
        try:
            return read(cache_key, *arguments, **options)
        except Exception:  # Damage comes as whichever error zlib, zstandard or XLA raises.
            entry = Path(jax.config.values["jax_compilation_cache_dir"], f"{cache_key}-cache")
            if not entry.is_file():
                raise
            entry.unlink(missing_ok=True)
            return None, None

    compilation_cache.get_executable_and_time = read_or_delete  # type: ignore[assignment]
