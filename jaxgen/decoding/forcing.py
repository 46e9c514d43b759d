"""Teacher forcing: the log-probabilities of known targets. Unlike a search, it has a gradient."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding.arrays import log_normaliser, repeat, take, where
from jaxgen.decoding.driver import SourceBatch
from jaxgen.decoding.model import StepModel, attention_of, checked_logits, sized

_LONGEST_IN_ONE_PASS = 1024  # Attention over a whole target takes memory for every pair of tokens.
_TOKENS_AT_ONCE = 256  # whose logits are held


class Forced(NamedTuple):
    """Zeros past each target's length."""

    token_log_probs: Float[Array, "batch n max_length"]
    attention: Float[Array, "batch n max_length source"] | None


def force(
    batch: SourceBatch,
    targets: Int[Array, "batch n max_length"],
    lengths: Int[Array, "batch n"],
    attention: bool = False,
    in_one_pass: bool = False,
) -> Forced:
    """Follows `n` targets for each source. Sources go in groups of `batch.slots`, by length.

    Steps end with the longest target. One pass, if the model has it, also computes the padding.
    """
    model, size = sized(batch.model, targets.shape[-1]), len(targets)
    examples = (batch.sources, batch.encodings), targets, lengths
    follow: Callable[..., Forced] = functools.partial(_scan, attend=attention)
    if (
        in_one_pass
        and hasattr(type(model), "features_of")
        and targets.shape[-1] <= _LONGEST_IN_ONE_PASS
    ):
        follow = _one_pass

    @jax.jit  # Its shapes are asked for first.
    def of_group(rows: Array) -> Forced:
        return follow(model, *take(examples, rows))

    def unless_filler(rows: Array) -> Forced:
        zeros = jax.tree.map(jnp.zeros_like, of_group.eval_shape(rows))
        return jax.lax.cond(lengths[rows].any(), of_group, lambda _: zeros, rows)

    if batch.slots is None or batch.slots >= size:
        return follow(model, *examples)
    order = jnp.argsort(-lengths.max(axis=1))
    groups = jnp.pad(order, (0, -size % batch.slots), mode="edge").reshape(-1, batch.slots)
    forced = jax.lax.map(_recomputed(unless_filler), groups)
    return take(forced, jnp.divmod(jnp.argsort(order), batch.slots))


def _start(model: Any, source: Any, encoding: Any) -> tuple[Any, Any]:
    memory, state = model.init(source)
    return memory if encoding is None else model.memory_of(source, encoding), state


def _one_pass(model: Any, inputs: tuple, targets: Array, lengths: Array) -> Forced:
    def read(source: Any, encoding: Any, previous: Array) -> Array:
        return jax.vmap(model.features_of, (None, 0))(_start(model, source, encoding)[0], previous)

    def of_block(places: Array) -> Array:
        logits = model.logits_of(features[places]).astype(jnp.float32)
        return jax.vmap(lambda row, token: row[token] - log_normaliser(row))(logits, tokens[places])

    def unless_padding(places: Array) -> Array:
        return jax.lax.cond(is_real[places[0]], of_block, lambda _: jnp.zeros(places.shape), places)

    previous = jnp.roll(targets, 1, axis=-1).at[..., 0].set(model.bos_id)
    sources, encodings = inputs
    features = jax.vmap(read)(sources, encodings, previous).reshape(targets.size, -1)
    tokens, is_real = targets.ravel(), (jnp.arange(targets.shape[-1]) < lengths[..., None]).ravel()
    # Real tokens go first, so that the output layer can skip whole blocks of padding.
    order, size = jnp.argsort(~is_real), min(_TOKENS_AT_ONCE, targets.size)
    blocks = jnp.pad(order, (0, -order.size % size), mode="edge").reshape(-1, size)
    found = jax.lax.map(_recomputed(unless_padding), blocks).ravel()[jnp.argsort(order)]
    return Forced(jnp.where(is_real, found, 0).reshape(targets.shape), None)


def _scan(model: StepModel, inputs: tuple, targets: Array, lengths: Array, attend: bool) -> Forced:
    def start(source: Any, encoding: Any) -> tuple[Any, Any]:
        memory, state = _start(model, source, encoding)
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
