"""The entry points: `decode` and `score`. Both work inside a caller's own `jit` and `vmap`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from jaxgen.decoding.decoder import Decoder, check_decoder
from jaxgen.decoding.driver import SourceBatch
from jaxgen.decoding.forcing import Forced, force
from jaxgen.decoding.hypotheses import Hypotheses, Status
from jaxgen.decoding.model import StepModel
from jaxgen.decoding.part import DecodingError, is_concrete


def decode(
    decoder: Decoder,
    model: StepModel,
    sources: Any,
    *,
    key: PRNGKeyArray | None = None,
    ids: Int[ArrayLike, " batch"] | None = None,
    limits: Int[ArrayLike, " batch"] | None = None,
    slots: int | None = None,
    encodings: Any = None,
    token_log_probs: bool = False,
    attention: bool = False,
) -> Hypotheses:
    """Decode each of `sources`, a pytree with a leading batch axis.

    Args:
        key: The seed of a random decoder.
        ids: A number for each example, from which its randomness comes. By default, its row.
        limits: The most tokens for each example, the end token included; at most `max_length`.
            Zero marks a filler row, which comes back empty.
        slots: Search only so many examples at a time, and give each finished one's place to the
            next. The results are the same, and filler rows then cost nothing.
        encodings: A row for each source, from which `model.memory_of` makes its memory.
        token_log_probs: Also return the log-probability of each token.
        attention: Also return the attention weights of each step.
    """
    check_decoder(decoder)
    if decoder.max_length is None:
        raise DecodingError(f"Give {type(decoder).__name__} a max_length: it sizes the buffers.")
    given = {"key": key, "slots": slots, "encodings": encodings}
    batch = _checked_batch(model, sources, decoder.max_length, ids, limits, **given)
    return _decode(decoder, batch, token_log_probs, attention)


def score(
    model: StepModel,
    sources: Any,
    targets: Int[ArrayLike, "batch length"],
    lengths: Int[ArrayLike, " batch"],
    *,
    slots: int | None = None,
    encodings: Any = None,
) -> Float[Array, "batch length"]:
    """The log-probability of each target token given those before it; zero past each length.

    Targets are laid out as `decode` returns them: no start token, and the end token included.
    It works under `jax.grad`. With `slots`, so many rows of like length are scored at a time.
    """
    targets = _integers(targets)
    if targets.ndim != 2 or not targets.size or np.shape(lengths) != targets.shape[:1]:
        raise DecodingError(
            f"targets must be [batch, length] and lengths [batch], "
            f"not {targets.shape} and {np.shape(lengths)}."
        )
    batch = _checked_batch(
        model, sources, targets.shape[1], None, lengths, slots=slots, encodings=encodings
    )
    return _score(batch, targets)


def _checked_batch(
    model: StepModel, sources: Any, max_length: int, ids: Any, limits: Any, **given: Any
) -> SourceBatch:
    sizes = {np.shape(leaf)[:1] for leaf in jax.tree.leaves(sources)}
    if len(sizes) != 1 or sizes & {(), (0,)}:
        shapes = [np.shape(leaf) for leaf in jax.tree.leaves(sources)][:8]
        raise DecodingError(
            f"sources must be arrays that share a non-empty batch axis, not {shapes}. "
            "A list counts as a pytree, so pass a list of rows as np.array(rows)."
        )
    (shape,) = sizes
    ids = _integers(np.arange(*shape) if ids is None else ids)
    limits = _integers(np.full(shape, max_length) if limits is None else limits)
    for name, values in ("ids", ids), ("limits", limits):
        if values.shape != shape:
            raise DecodingError(
                f"{name} must have shape {shape}, like the batch, not {values.shape}."
            )
    if not is_concrete(limits):
        limits = jnp.clip(limits, 0, max_length)
    elif limits.min() < 0 or limits.max() > max_length:
        found = f"{limits.min()} to {limits.max()}"
        raise DecodingError(f"limits and lengths must be from 0 to {max_length}, not {found}.")
    return SourceBatch(model=model, sources=sources, ids=ids, limits=limits, **given)


@functools.partial(jax.jit, static_argnums=(2, 3))
def _decode(decoder: Decoder, batch: SourceBatch, token_log_probs: bool, attention: bool) -> Any:
    def complete(found: Any) -> Any:
        if not isinstance(found, Hypotheses):
            return found
        found = found.only(found.status != Status.EMPTY)
        if not (token_log_probs or attention):
            return found
        # A second pass over the few outputs costs less than carrying these through any search.
        forced = _force(batch, found, attention)
        per_token = forced.token_log_probs if token_log_probs else None
        return found._replace(token_log_probs=per_token, attention=forced.attention)

    result = decoder.run(batch)  # Hypotheses, or a pytree around them such as a trace.
    return jax.tree.map(complete, result, is_leaf=lambda node: isinstance(node, Hypotheses))


def _force(batch: SourceBatch, found: Hypotheses, attention: bool) -> Forced:
    size, *outputs, max_length = found.tokens.shape
    tokens, lengths = found.tokens.reshape(size, -1, max_length), found.lengths.reshape(size, -1)
    forced = force(batch, tokens, lengths, attention)
    return jax.tree.map(lambda leaf: leaf.reshape(size, *outputs, *leaf.shape[2:]), forced)


@jax.jit
def _score(batch: SourceBatch, targets: Array) -> Array:
    forced = force(batch, targets[:, None], batch.limits[:, None], in_one_pass=True)
    return forced.token_log_probs[:, 0]


def _integers(values: Any) -> Any:
    concrete = all(map(is_concrete, jax.tree.leaves(values)))
    return np.asarray(values, np.int32) if concrete else jnp.asarray(values, jnp.int32)
