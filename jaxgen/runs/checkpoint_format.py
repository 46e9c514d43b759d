"""One checkpoint on disk: an Orbax folder of named arrays and JSON notes, with checksums.

Orbax writes it. TensorStore, which Orbax stores arrays with, reads it: importing Orbax would be
much of a short command's time, and its failed reads print errors long after they have raised.
"""

import functools
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorstore

from jaxgen.console import root_logger_kept

Arrays = Mapping[str, np.ndarray]


def is_checkpoint(path: Path) -> bool:
    """Whether `write` made this folder, however damaged it is now."""
    marks = "_CHECKPOINT_METADATA", "notes/metadata", "weights/manifest.ocdbt"
    return any((path / mark).exists() for mark in marks)


def read(path: Path, names: Iterable[str]) -> tuple[dict[str, Arrays], dict[str, Any]]:
    """The named items and the notes. Damage raises an `OSError` or a `ValueError`."""
    notes = json.loads((path / "notes" / "metadata").read_bytes())
    items = {name: _read_arrays(path / name) for name in names}
    saved = notes.pop("crc32", {})
    found = _checksums(items, notes)
    saved.setdefault("notes", found["notes"])  # Version 0.1.0 gave the notes no checksum.
    for name, checksum in found.items():
        if saved.get(name) != checksum:
            raise ValueError(f"the checksum of its {name} is wrong")
    return items, notes


def write(path: Path, items: Mapping[str, Arrays], notes: Mapping[str, Any]) -> None:
    """`path` must be absolute. The arrays are on the host, so any devices can take them later."""
    # Orbax unsets the event loop of the thread that calls it, and cannot be interrupted cleanly.
    with _quiet_orbax(), ThreadPoolExecutor(1) as thread:
        thread.submit(_write, path, items, {**notes, "crc32": _checksums(items, notes)}).result()


def _read_arrays(path: Path) -> Arrays:
    """An item is an OCDBT store, with a Zarr array under each name."""
    if not (path / "manifest.ocdbt").exists():
        # Under a path with brackets, Orbax's glob misses the host's store and merges nothing.
        [path] = path.glob("ocdbt.process_*")
    spec = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{path}/"}}
    store = tensorstore.KvStore.open(spec).result()
    keys = (key.decode() for key in store.list().result())
    names = [key.removesuffix("/.zarray") for key in keys if key.endswith("/.zarray")]
    opening = [tensorstore.open({"driver": "zarr"}, kvstore=store / f"{name}/") for name in names]
    reading = [array.result().read() for array in opening]
    return {name: array.result() for name, array in zip(names, reading, strict=True)}


def _write(path: Path, items: Mapping[str, Arrays], notes: dict[str, Any]) -> None:
    import orbax.checkpoint as ocp

    contents = ocp.args.Composite(
        notes=ocp.args.JsonSave(notes),
        **{name: ocp.args.PyTreeSave(dict(arrays)) for name, arrays in items.items()},
    )
    _checkpointer(*items).save(path, contents)


@functools.cache
def _checkpointer(*names: str) -> Any:
    """Each host acts alone. By default, Orbax would wait for all of them."""
    import orbax.checkpoint as ocp

    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    layout = {"use_ocdbt": True, "use_zarr3": False, "use_compression": False}
    arrays = functools.partial(ocp.PyTreeCheckpointHandler, **layout)
    registry = ocp.handlers.create_default_handler_registry(
        notes=ocp.JsonCheckpointHandler(multiprocessing_options=alone),
        **{name: arrays(multiprocessing_options=alone) for name in names},
    )
    handler = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(alone), handler_registry=registry
    )
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


@contextmanager
def _quiet_orbax() -> Iterator[None]:
    """Orbax logs each step, and a traceback before it raises. We report its errors ourselves."""
    from absl.logging import get_absl_logger

    logger = get_absl_logger()
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with root_logger_kept():
            yield
    finally:
        logger.disabled = was_disabled


def _checksums(items: Mapping[str, Arrays], notes: Mapping[str, Any]) -> dict[str, int]:
    checksums = {"notes": zlib.crc32(json.dumps(notes).encode())}
    for name, arrays in items.items():
        checksums[name] = 0
        for key in sorted(arrays):
            checksums[name] = zlib.crc32(np.asarray(arrays[key]).tobytes(), checksums[name])
    return checksums
