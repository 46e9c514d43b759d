"""Teacher forcing: a scan over a model's `step`, which unlike a search can be differentiated."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding.arrays import log_normaliser, repeat, take, where
from jaxgen.decoding.driver import SourceBatch
from jaxgen.decoding.model import StepModel, attention_of, checked_logits, sized


class Forced(NamedTuple):
    """Zeros past each target's length."""

    token_log_probs: Float[Array, "batch n max_length"]
    attention: Float[Array, "batch n max_length source"] | None


def force(
    batch: SourceBatch,
    targets: Int[Array, "batch n max_length"],
    lengths: Int[Array, "batch n"],
    attention: bool = False,
) -> Forced:
    """Follows `n` targets for each source. Sources go in groups of `batch.slots`, by length."""
    model, size = sized(batch.model, targets.shape[-1]), len(targets)
    examples = (batch.sources, batch.encodings), targets, lengths

    @jax.jit  # Its shapes are asked for first.
    def of_group(rows: Array) -> Forced:
        return _scan(model, *take(examples, rows), attention)

    def unless_filler(rows: Array) -> Forced:
        zeros = jax.tree.map(jnp.zeros_like, of_group.eval_shape(rows))
        return jax.lax.cond(lengths[rows].any(), of_group, lambda _: zeros, rows)

    if batch.slots is None or batch.slots >= size:
        return _scan(model, *examples, attention)
    order = jnp.argsort(-lengths.max(axis=1))
    groups = jnp.pad(order, (0, -size % batch.slots), mode="edge").reshape(-1, batch.slots)
    forced = jax.lax.map(_recomputed(unless_filler), groups)
    return take(forced, jnp.divmod(jnp.argsort(order), batch.slots))


def _scan(model: StepModel, inputs: tuple, targets: Array, lengths: Array, attend: bool) -> Forced:
    def start(source: Any, encoding: Any) -> tuple[Any, Any]:
        memory, state = model.init(source)
        if encoding is not None:
            memory = model.memory_of(source, encoding)  # type: ignore[attr-defined]
        return memory, repeat(state, targets.shape[1])

    def follow(memory: Any, state: Any, target: Array, position: Array) -> tuple[Any, tuple]:
        last = jnp.where(position > 0, target[position - 1], model.bos_id)
        logits, state = model.step(memory, state, last, position)
        logits = checked_logits(model, logits)
        weights = attention_of(model, memory, state) if attend else None
        return state, (logits[target[position]] - log_normaliser(logits), weights)

    @jax.jit
    def step(states: Any, position: Array) -> tuple[Any, tuple]:
        of_source = jax.vmap(follow, (None, 0, 0, None))
        states, found = jax.vmap(of_source, (0, 0, 0, None))(memories, states, targets, position)
        return states, where(position < lengths, found, jax.tree.map(jnp.zeros_like, found))

    def unless_all_ended(states: Any, position: Array) -> tuple[Any, tuple]:
        zeros = jax.tree.map(jnp.zeros_like, step.eval_shape(states, position)[1])
        goes_on = position < lengths.max()
        return jax.lax.cond(goes_on, step, lambda same, _: (same, zeros), states, position)

    memories, states = jax.vmap(start)(*inputs)
    positions = jnp.arange(targets.shape[-1], dtype=jnp.int32)
    _, found = jax.lax.scan(_recomputed(unless_all_ended), states, positions)
    return Forced(*jax.tree.map(lambda leaf: jnp.moveaxis(leaf, 0, 2), found))


def _recomputed(body: Callable) -> Callable:
    """Otherwise a gradient would keep the logits, and a `cond`'s weights, for every iteration."""
    return jax.checkpoint(body, prevent_cse=False)
