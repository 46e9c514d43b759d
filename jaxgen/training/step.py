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

from jaxgen.data.batches import PairBatch
from jaxgen.decoding import platforms
from jaxgen.errors import InputError
from jaxgen.models.precision import full_precision
from jaxgen.models.rounded_products import with_rounded_products
from jaxgen.models.spec import ModelSpec, Weights
from jaxgen.training.devices import Devices
from jaxgen.training.forced import ForcedBatch
from jaxgen.training.optimizer import Hyperparameters, optimizer

Totals = dict[str, Float[Array, "*runs 2"]]
"""Each logged term's sum and count. `loss` is the negative log-likelihood, counted in tokens."""


class TrainState(NamedTuple):
    weights: Weights
    optimizer_state: PyTree


@dataclass(frozen=True)
class Step:
    """Holds what is static, and so keys the compiled programs."""

    spec: ModelSpec
    optimizer: str
    precision: str
    devices: Devices = field(default_factory=Devices)
    has_dropout: bool = True  # Masks take time, even at a rate of 0.

    @functools.partial(jax.jit, static_argnums=0)
    def start(self, weights: Weights) -> TrainState:
        """One run's state before its first step."""
        transformation = optimizer(self.optimizer, self.spec, Hyperparameters(1, 0, 1, 0, 0))
        return TrainState(weights, transformation.init(self._trained(weights)))

    def abstract_state(self) -> TrainState:
        return jax.eval_shape(self.start, self.spec.abstract_weights())

    def __call__(
        self,
        states: TrainState,
        batches: Iterable[PairBatch],
        hyperparameters: Hyperparameters,
        teacher: Any = None,
    ) -> tuple[TrainState, Totals]:
        """One update from the mean loss per token over all of `batches`. Consumes `states`."""
        parts = (self.gradients(states.weights, one, hyperparameters, teacher) for one in batches)
        gradients, totals = functools.reduce(_add, parts)
        return self._update(states, gradients, totals, hyperparameters), totals

    @functools.partial(jax.jit, static_argnums=0)
    def gradients(
        self,
        weights: Weights,
        batch: PairBatch,
        hyperparameters: Hyperparameters,
        teacher: Any = None,
    ) -> tuple[Weights, Totals]:
        """Of the summed loss. All runs share the teacher."""

        def of_share(
            weights: Weights, batch: PairBatch, others: tuple[Hyperparameters, Any]
        ) -> Any:
            gradient = jax.grad(functools.partial(self._loss, teacher=others[1]), has_aux=True)
            return self._for_each_run(gradient, self._trained(weights), weights, batch, others[0])

        return self.devices.summed(of_share)(weights, batch, (hyperparameters, teacher))

    @full_precision
    def _loss(
        self,
        trained: Weights,
        weights: Weights,
        batch: PairBatch,
        values: Hyperparameters,
        teacher: Any,
    ) -> tuple[Array, Totals]:
        if not self._rounds_products:
            trained = optax.tree.cast(trained, jnp.dtype(self.precision))
        model = self.spec.assemble(weights | trained)
        dropout = values.dropout if self.has_dropout else None
        forced = ForcedBatch(model, batch, dropout, values.label_smoothing, teacher)
        loss, terms = result if isinstance(result := values.loss(forced), tuple) else (result, {})
        terms = terms | {"loss": forced.negative_log_likelihood()}
        return _total(loss, forced)[0], {name: _total(terms[name], forced) for name in terms}

    @functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
    def _update(
        self, states: TrainState, gradients: Weights, totals: Totals, values: Hyperparameters
    ) -> TrainState:
        def update(
            state: TrainState, gradients: Weights, totals: Totals, values: Hyperparameters
        ) -> TrainState:
            trained, per_token = self._trained(state.weights), 1 / totals["loss"][1]
            changes, optimizer_state = optimizer(self.optimizer, self.spec, values).update(
                optax.tree.scale(per_token, gradients), state.optimizer_state, trained
            )
            weights = state.weights | optax.apply_updates(trained, changes)
            return TrainState(weights, optimizer_state)

        return self._for_each_run(update, states, gradients, totals, values)

    def _for_each_run(self, function: Callable[..., Any], *stacks: PyTree) -> Any:
        mapped = functools.partial(_mapped, function)
        return (with_rounded_products(mapped) if self._rounds_products else mapped)(*stacks)

    @property
    def _rounds_products(self) -> bool:
        """An accelerator computes everything in bfloat16, which a CPU would only emulate."""
        return self.precision == "bfloat16" and platforms.current().is_host

    def _trained(self, weights: Weights) -> Weights:
        return {name: weights[name] for name in self.spec.parameters()}


def _total(values: Array, batch: ForcedBatch) -> Float[Array, " 2"]:
    real = batch.mask if jnp.ndim(values) == 2 else batch.lengths > 0
    if jnp.shape(values) != real.shape:
        raise InputError(
            f"The loss gave an array of shape {jnp.shape(values)}. Give a value for each token, "
            f"{batch.mask.shape}, or for each pair, {batch.lengths.shape}, and do not sum them."
        )
    return jnp.stack([jnp.where(real, values, 0).sum(dtype=jnp.float32), real.sum()])


def _mapped(function: Callable[..., Any], *stacks: PyTree) -> Any:
    if len(jax.tree.leaves(stacks)[0]) > 1:
        return jax.vmap(function)(*stacks)
    # Batched products and scatters are slower on a CPU, even when the batch is of one.
    result = function(*jax.tree.map(lambda stack: stack[0], stacks))
    return jax.tree.map(lambda value: value[None], result)


@functools.partial(jax.jit, donate_argnums=0)
def _add(total: PyTree, more: PyTree) -> PyTree:
    return jax.tree.map(operator.add, total, more)
