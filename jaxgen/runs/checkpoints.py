"""Orbax checkpoints. They hold host arrays, so they restore on any number of devices."""

import functools
import logging
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxgen.console import log
from jaxgen.errors import InputError
from jaxgen.runs.folder import RunFolder

Arrays = Mapping[str, np.ndarray]
Which = Literal["best", "latest"]


class Checkpoint(NamedTuple):
    step: int
    items: dict[str, Arrays]
    notes: dict[str, Any]


class Checkpoints:
    """A run's `latest` or `best`. Two are kept, in case the newer is damaged."""

    def __init__(self, folder: RunFolder, which: Which) -> None:
        self.path = folder.path.absolute() / "checkpoints" / which

    def steps(self) -> list[int]:
        """Newest first. A save that was cut off has another name, and is not among them."""
        names = (path.name for path in self.path.glob("*"))
        return sorted((int(name) for name in names if name.isdecimal()), reverse=True)

    def save(self, step: int, items: Mapping[str, Arrays], notes: Mapping[str, Any]) -> None:
        checksums = {name: _checksum(arrays) for name, arrays in items.items()}
        contents = ocp.args.Composite(
            notes=ocp.args.JsonSave({**notes, "crc32": checksums}),
            **{name: ocp.args.PyTreeSave(dict(arrays)) for name, arrays in items.items()},
        )
        try:
            with _quiet_orbax():
                _checkpointer().save(self.path / str(step), contents, force=True)
        except Exception as error:  # A full disk comes as whichever error its layer raises.
            cause = "the disk is full" if "No space left" in str(error) else _first_line(error)
            raise InputError(
                f"Could not save a checkpoint in {self.path}: {cause}.\n"
                "Earlier ones are intact. Mend that, and run the same command to resume."
            ) from error
        # Any later step is left from before a damaged checkpoint sent the run back.
        earlier = [other for other in self.steps() if other < step]
        keep = {str(kept) for kept in [step, *earlier[:1]]}
        for path in self.path.iterdir():
            if path.name not in keep:
                shutil.rmtree(path, ignore_errors=True)

    def restore(self, *names: str) -> Checkpoint | None:
        """The named items of the newest checkpoint that is whole, or None if none was saved."""
        steps = self.steps()
        for step in steps:
            try:
                with _quiet_orbax():
                    return self._read(step, names)
            except Exception as error:  # Damage, too, comes as many kinds of error.
                log.warning(
                    "Skipped %s, which is damaged: %s", self.path / str(step), _first_line(error)
                )
        if steps:
            raise InputError(
                f"Every checkpoint in {self.path} is damaged. Restore one from a copy, "
                "or delete that folder and train again."
            )
        return None

    def _read(self, step: int, names: tuple[str, ...]) -> Checkpoint:
        wanted = {name: ocp.args.PyTreeRestore() for name in names}
        found = _checkpointer().restore(
            self.path / str(step), ocp.args.Composite(notes=ocp.args.JsonRestore(), **wanted)
        )
        for name in names:
            if _checksum(found[name]) != found["notes"]["crc32"][name]:
                raise ValueError(f"its {name} do not match their checksum")
        return Checkpoint(step, {name: found[name] for name in names}, found["notes"])


@functools.cache
def _checkpointer() -> ocp.Checkpointer:
    """Each host acts alone. By default, orbax would wait for all of them."""
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    registry = ocp.handlers.create_default_handler_registry(
        notes=ocp.JsonCheckpointHandler(multiprocessing_options=alone),
        weights=ocp.PyTreeCheckpointHandler(multiprocessing_options=alone),
        optimizer=ocp.PyTreeCheckpointHandler(multiprocessing_options=alone),
    )
    handler = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(alone), handler_registry=registry
    )
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


@contextmanager
def _quiet_orbax() -> Iterator[None]:
    """Orbax logs a traceback before it raises. Its errors are reported in our own words."""
    logger = logging.getLogger("absl")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _checksum(arrays: Arrays) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(np.asarray(arrays[name]).tobytes(), checksum)
    return checksum


def _first_line(error: Exception) -> str:
    return (str(error) or type(error).__name__).splitlines()[0][:120]
