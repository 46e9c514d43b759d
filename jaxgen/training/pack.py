"""Runs that train as one program. A lone run is a pack of one."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxgen.errors import InputError
from jaxgen.hosts import on_leader
from jaxgen.runs.config import RunConfig
from jaxgen.training.optimizer import Hyperparameters
from jaxgen.training.recorder import Trial
from jaxgen.training.step import TrainState

FREE_IN_A_PACK = ("seed", *(f"training.{name}" for name in Hyperparameters._fields))


def check_packable(configs: Sequence[RunConfig]) -> None:
    first, *others = (config.flat() for config in configs)
    for other in others:
        for key, value in first.items():
            if other[key] != value and key not in FREE_IN_A_PACK:
                raise InputError(
                    f"Runs with {key}={value} and {key}={other[key]} cannot train as one program. "
                    f"They may differ only in {', '.join(FREE_IN_A_PACK)}."
                )


def stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


class Orders(NamedTuple):
    """What the loop is to do next."""

    stop: bool = False
    learners: TrainState | None = None
    """To go on from these, in place of its own."""


class Pack:
    """The trials, which exist on the leading host only.

    A trial that has ended, or that was saved at a later step than the others, rides along and is
    ignored until the others reach it. So a resumed pack runs the very program of an unbroken one.
    """

    def __init__(self, make_trials: Callable[[], list[Trial]]) -> None:
        self._make_trials = make_trials
        self._trials: list[Trial] = []
        self._saved_at = time.monotonic()

    @on_leader
    def open(self) -> tuple[int, TrainState]:
        """The step to start after, and the learners then. Some run must be unfinished."""
        self._trials = self._make_trials()
        self._saved_at = time.monotonic()
        steps = [trial.steps_done for trial in self._trials if not trial.finished]
        return min(steps), self._learners()

    @on_leader
    def record(
        self, learners: TrainState, rows: Sequence[dict[str, Any]], *, validate: bool, last: bool
    ) -> Orders:
        """Takes a row of figures for each run."""
        step, every = rows[0]["step"], self._trials[0].config.training.checkpoint_seconds
        joining = any(trial.steps_done == step and not trial.finished for trial in self._trials)
        save = validate or joining or time.monotonic() - self._saved_at >= every
        on_host = jax.tree.map(np.array, learners) if save else None
        for index, (trial, row) in enumerate(zip(self._trials, rows, strict=True)):
            if not trial.finished and trial.steps_done < step:
                trial.record(row, _take(on_host, index), validate=validate, last=last)
        if save:
            self._saved_at = time.monotonic()
        stop = all(trial.finished for trial in self._trials)
        return Orders(stop, self._learners() if joining else None)

    @on_leader
    def errors(self) -> list[InputError | None]:
        return [trial.error for trial in self._trials]

    def _learners(self) -> TrainState:
        return stack([trial.learner for trial in self._trials])


def _take(stacked: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index, ...], stacked)
