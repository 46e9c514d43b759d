"""One training step, for a stack of runs that share their shapes. A lone run is a stack of one.

The gradient is compiled once for each batch shape, and the update only once.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree

from jaxgen.data.batches import Batch
from jaxgen.models.dropout import Dropout
from jaxgen.models.spec import ModelSpec, Weights
from jaxgen.training.devices import Devices
from jaxgen.training.optimizer import Hyperparameters, optimizer


class TrainState(NamedTuple):
    weights: Weights
    optimizer_state: PyTree


class Totals(NamedTuple):
    negative_log_likelihood: Float[Array, "*trials"]
    tokens: Float[Array, "*trials"]


@dataclass(frozen=True)
class Step:
    """Holds what is static, and so keys the compiled programs."""

    spec: ModelSpec
    optimizer: str
    precision: str
    devices: Devices = field(default_factory=Devices)

    @functools.partial(jax.jit, static_argnums=0)
    def start(self, weights: Weights) -> TrainState:
        """One run's state before its first step."""
        return TrainState(
            weights, optimizer(self.optimizer, Hyperparameters(1, 0, 1, 0, 0)).init(weights)
        )

    def __call__(
        self, learners: TrainState, batches: Iterable[Batch], rates: Hyperparameters
    ) -> tuple[TrainState, Totals]:
        """One update from the mean loss per token over all of `batches`. Consumes `learners`."""
        gradients, totals = functools.reduce(
            _add, (self.gradients(learners.weights, batch, rates) for batch in batches)
        )
        return self._update(learners, gradients, totals, rates), totals

    @functools.partial(jax.jit, static_argnums=0)
    def gradients(
        self, weights: Weights, batch: Batch, rates: Hyperparameters
    ) -> tuple[Weights, Totals]:
        """Of the summed loss."""
        of_share = functools.partial(_for_each_run, jax.grad(self._loss, has_aux=True))
        return self.devices.summed(of_share)(weights, batch, rates)

    def _loss(self, weights: Weights, batch: Batch, rates: Hyperparameters) -> tuple[Array, Totals]:
        model = self.spec.assemble(optax.tree.cast(weights, jnp.dtype(self.precision)))
        sources, targets, seeds = map(jnp.asarray, batch)
        drop = Dropout(seeds, rates.dropout)
        smoothed, plain = model.losses(sources, targets, rates.label_smoothing, drop)
        return smoothed.sum(), Totals(plain.sum(), jnp.sum(targets != model.pad_id))

    @functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
    def _update(
        self, learners: TrainState, gradients: Weights, totals: Totals, rates: Hyperparameters
    ) -> TrainState:
        def update(
            learner: TrainState, gradients: Weights, totals: Totals, rates: Hyperparameters
        ) -> TrainState:
            changes, state = optimizer(self.optimizer, rates).update(
                optax.tree.scale(1 / totals.tokens, gradients),
                learner.optimizer_state,
                learner.weights,
            )
            return TrainState(optax.apply_updates(learner.weights, changes), state)

        return _for_each_run(update, learners, gradients, totals, rates)


def _for_each_run(function: Callable[..., Any], *stacks: PyTree) -> Any:
    if len(jax.tree.leaves(stacks)[0]) > 1:
        return jax.vmap(function)(*stacks)
    # Batched products and scatters are slower on a CPU, even when the batch is of one.
    result = function(*jax.tree.map(lambda stack: stack[0], stacks))
    return jax.tree.map(lambda value: value[None], result)


@functools.partial(jax.jit, donate_argnums=0)
def _add(total: PyTree, more: PyTree) -> PyTree:
    return jax.tree.map(operator.add, total, more)
