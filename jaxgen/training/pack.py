"""Runs that train as one program. A lone run is a pack of one."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxgen.errors import InputError
from jaxgen.hosts import on_leader
from jaxgen.runs.config import RunConfig
from jaxgen.training.losses import make_loss
from jaxgen.training.mirror import Mirror
from jaxgen.training.optimizer import Hyperparameters
from jaxgen.training.recorder import Recorder
from jaxgen.training.step import Step, TrainState
from jaxgen.training.validation import Validator

FREE_IN_A_PACK = ("seed", *(f"training.{key}" for key in Hyperparameters._fields if key != "loss"))
_SAVING_SHARE = 0.05  # of the time, at most, goes to saving after validations
_FIRST_SAVE_SECONDS = 0.1  # for each run: a guess, until a save has been timed
_WAITING_BYTES = 1 << 30  # Larger states are saved at each validation, and never pile up in memory.


def free_in_a_pack(config: RunConfig) -> tuple[str, ...]:
    """The keys in which other runs may differ from this one, and still train with it."""
    leaves = jax.tree.leaves_with_path(make_loss(config))
    return *FREE_IN_A_PACK, *(f"loss.{path[0].name}" for path, _ in leaves)


def check_packable(configs: Sequence[RunConfig]) -> None:
    free = free_in_a_pack(configs[0])
    first, *others = (config.flat() for config in configs)
    for other in others:
        for key in first | other:
            if first.get(key) != other.get(key) and key not in (*free, "format_version"):
                raise InputError(
                    f"Runs with {key}={first.get(key)} and {key}={other.get(key)} cannot train as "
                    f"one program. They may differ only in {', '.join(free)}."
                )


def stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


class Pack:
    """The runs' recorders, which exist on the leading host only. Hosts exchange plain values.

    A run that has ended, or that was saved at a later step than the others, rides along and is
    ignored until the others reach it. So a resumed pack runs the very program of an unbroken one.
    """

    def __init__(
        self,
        make_recorders: Callable[[], list[Recorder]],
        step: Step,
        validator: Validator,
        mirrors: Sequence[Mirror],
    ) -> None:
        self._make_recorders, self.validator, self._mirrors = make_recorders, validator, mirrors
        self._structure = jax.tree.structure(step.abstract_state())
        self._runs: list[Recorder] = []
        self._saved_at = self._save_seconds = 0.0

    def open(self) -> tuple[int, TrainState]:
        """The step to start after, and the states then. Some run must be unfinished."""
        start, leaves = self._open()
        return start, jax.tree.unflatten(self._structure, leaves)

    def record(
        self, states: TrainState, rows: Sequence[dict[str, Any]], *, validate: bool, last: bool
    ) -> tuple[bool, TrainState | None]:
        """Takes each run's figures. Says whether to stop, and any states to go on from instead."""
        stop, saved, leaves = self._record(states, rows, validate, last)
        for mirror in self._mirrors if saved else ():
            mirror.update()
        return stop, leaves and jax.tree.unflatten(self._structure, leaves)

    def save(self) -> None:
        """Writes the checkpoints that wait in memory. It needs no other host."""
        began = time.monotonic()
        for run in self._runs:
            run.save()
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - began

    def errors(self) -> list[InputError | None]:
        messages = on_leader(lambda: [run.failure for run in self._runs])()
        return [InputError(message) if message else None for message in messages]

    @on_leader
    def _open(self) -> list[Any]:
        self._runs = self._make_recorders()
        self._saved_at, self._save_seconds = time.monotonic(), _FIRST_SAVE_SECONDS * len(self._runs)
        return [min(run.steps_done for run in self._runs if not run.finished), self._leaves()]

    @on_leader
    def _record(
        self, states: TrainState, rows: Sequence[dict[str, Any]], validate: bool, last: bool
    ) -> list[Any]:
        step, settings = rows[0]["step"], self._runs[0].config.training
        joining = any(run.steps_done == step and not run.finished for run in self._runs)
        is_due = joining or time.monotonic() - self._saved_at >= settings.checkpoint_seconds
        on_host = jax.tree.map(np.array, states) if validate or is_due else None
        own = [_take(on_host, index) for index in range(len(rows))]
        live = [i for i, run in enumerate(self._runs) if run.goes_on(rows[i], own[i])]
        scores = self.validator(on_host.weights, live) if on_host and validate and live else {}
        for i in live:
            self._runs[i].record(rows[i] | scores.get(i, {}), own[i], last=last)
        stop = all(run.finished for run in self._runs)
        if saves := stop or is_due or (validate and not self._can_wait(states)):
            self.save()
        return [stop, saves, self._leaves() if joining else None]

    def _can_wait(self, states: TrainState) -> bool:
        """A small model's validations may follow each other faster than checkpoints are written."""
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(states))
        fits = size * self._runs[0].config.training.keep_checkpoints <= _WAITING_BYTES
        return fits and _SAVING_SHARE * (time.monotonic() - self._saved_at) < self._save_seconds

    def _leaves(self) -> list[np.ndarray]:
        return jax.tree.leaves(stack([run.state for run in self._runs]))


def _take(stacked: Any, index: int) -> Any:
    """A copy, unless it is the only one: a view would keep every run's arrays in memory."""
    return jax.tree.map(lambda leaf: np.array(leaf[index, ...], copy=len(leaf) > 1), stacked)
