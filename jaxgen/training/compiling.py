"""Compiles training's programs before the first step."""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from platform import libc_ver
from typing import Any

import jax
import numpy as np

from jaxgen.data.batches import PairBatch
from jaxgen.decoding import platforms
from jaxgen.generation.batching import usable_cores
from jaxgen.training.optimizer import Hyperparameters
from jaxgen.training.pack import stack
from jaxgen.training.step import Step, TrainState


def compilations(
    step: Step,
    states: TrainState,
    batches: Iterable[PairBatch],
    values: Hyperparameters,
    teacher: Any,
) -> Iterator[Callable[[], object]]:
    """Calls that compile the gradient for each shape among `batches`, and the update."""

    def compile(batch: PairBatch, with_update: bool) -> None:
        batch = step.devices.split(stack([batch] * np.size(values.learning_rate)))
        lowered = Step.gradients.lower(step, states.weights, batch, values, teacher)
        compiled = lowered.compile()
        if with_update:  # Without a mesh, its real arguments are committed to no device.
            gradients, totals = (compiled if step.devices.mesh else lowered).out_info
            Step._update.lower(step, states, gradients, totals, values).compile()

    by_shape = {(batch.source.shape, batch.target.shape): batch for batch in batches}
    return (partial(compile, batch, not place) for place, batch in enumerate(by_shape.values()))


def compile_all(calls: Sequence[Callable[[], object]]) -> None:
    """Side by side, since much of a compilation keeps only one core busy."""
    platform = platforms.current()

    def compile(call: Callable[[], object]) -> None:
        with platforms.using(platform):
            call()

    if jax.process_count() == 1:  # Hosts may tune kernels together, and must then keep one order.
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(compile, calls))
    # The compiler frees its memory in pieces too small for a step to use.
    if libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
