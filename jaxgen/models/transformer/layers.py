"""A Transformer layer: self-attention, attention over the source, and a feed-forward block."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from jaxgen.models.dropout import NO_DROPOUT, Dropout
from jaxgen.models.transformer.attention import KeysAndValues, Queries, WholeSequence, attend
from jaxgen.models.transformer.cache import OneStep
from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.dense import Dense
from jaxgen.models.transformer.positions import Rotation, rotate

Vectors = Float[Array, "rows width"]
"""A row is a position of a sequence, or in a step one of a beam's hypotheses."""

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "gelu": lambda inputs: inputs * (1 + jax.lax.erf(inputs * 0.5**0.5)) / 2,
    "gelu_tanh": functools.partial(jax.nn.gelu, approximate=True),
    "silu": jax.nn.silu,
}


class Context(NamedTuple):
    """What all the layers of one pass share."""

    self_attend: WholeSequence | OneStep
    rotation: Rotation | None
    source_is_real: Bool[Array, " source"] | None = None


def make_norm(config: TransformerConfig, size: int, rngs: nnx.Rngs) -> nnx.LayerNorm | nnx.RMSNorm:
    if config.norm == "rms":
        return nnx.RMSNorm(size, epsilon=config.norm_epsilon, rngs=rngs)
    return nnx.LayerNorm(size, epsilon=config.norm_epsilon, use_fast_variance=False, rngs=rngs)


class Layer(nnx.Module):
    def __init__(
        self, config: TransformerConfig, has_cross_attention: bool, rngs: nnx.Rngs
    ) -> None:
        self.pre_norm, self.has_cross_attention = config.pre_norm, has_cross_attention
        self.self_attention = SelfAttention(config, rngs)
        self.self_attention_norm = make_norm(config, config.width, rngs)
        if has_cross_attention:
            self.cross_attention = CrossAttention(config, rngs)
            self.cross_attention_norm = make_norm(config, config.width, rngs)
        self.feedforward = FeedForward(config, rngs)
        self.feedforward_norm = make_norm(config, config.width, rngs)

    @jax.jit  # Layers are alike, so only the first is traced, and outside jit only one compiles.
    def __call__(
        self,
        hidden: Vectors,
        context: Context,
        source: KeysAndValues | None = None,
        cache: KeysAndValues | None = None,
        drop: Dropout = NO_DROPOUT,
    ) -> tuple[Vectors, KeysAndValues, Float[Array, "rows source"] | None]:
        """Also gives the layer's keys and values so far, and its weights over any source.

        With no cross-attention, `source` is a prompt, which self-attention reads too.
        """

        def before(norm: Callable, hidden: Vectors) -> Vectors:
            return norm(hidden) if self.pre_norm else hidden

        def after(norm: Callable, hidden: Vectors, change: Vectors, site: int) -> Vectors:
            hidden += drop.fork(site)(change)
            return hidden if self.pre_norm else norm(hidden)

        norm, weights = self.self_attention_norm, None
        queries, new = self.self_attention.project(before(norm, hidden), context.rotation)
        attended, cache = context.self_attend(queries, new, cache)  # type: ignore[arg-type]
        if source is not None and not self.has_cross_attention:
            of_prompt, weights = attend(queries, source, context.source_is_real[None])  # type: ignore[index]
            attended = attended.merged(of_prompt)
        change = self.self_attention.output(attended.joined().astype(hidden.dtype))
        hidden = after(norm, hidden, change, 0)

        if source is not None and self.has_cross_attention:
            norm = self.cross_attention_norm
            queries = self.cross_attention.queries(before(norm, hidden))
            attended, weights = attend(queries, source, context.source_is_real[None])  # type: ignore[index]
            change = self.cross_attention.output(attended.joined().astype(hidden.dtype))
            hidden = after(norm, hidden, change, 1)

        norm = self.feedforward_norm
        change = self.feedforward(before(norm, hidden), drop.fork(2))
        return after(norm, hidden, change, 3), cache, weights


class SelfAttention(nnx.Module):
    def __init__(self, config: TransformerConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        self.query_key_value = _to_heads(config, config.heads + 2 * config.key_value_heads, rngs)
        self.output = _from_heads(config, rngs)
        if config.query_key_norm:
            self.query_norm = make_norm(config, config.head_size, rngs)
            self.key_norm = make_norm(config, config.head_size, rngs)

    def project(self, hidden: Vectors, rotation: Rotation | None) -> tuple[Queries, KeysAndValues]:
        config = self.config
        heads = self.query_key_value(hidden).reshape(len(hidden), -1, config.head_size)
        ends = config.heads, config.heads + config.key_value_heads
        queries, keys, values = jnp.split(heads, ends, axis=1)
        if config.query_key_norm:
            queries, keys = self.query_norm(queries), self.key_norm(keys)
        if rotation is not None:
            queries, keys = rotate(queries, rotation), rotate(keys, rotation)
        return _grouped(config, queries), KeysAndValues.of(keys, values)


class CrossAttention(nnx.Module):
    def __init__(self, config: TransformerConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        self.query = _to_heads(config, config.heads, rngs)
        self.key_value = _to_heads(config, 2 * config.key_value_heads, rngs)
        self.output = _from_heads(config, rngs)

    def queries(self, hidden: Vectors) -> Queries:
        return _grouped(self.config, self.query(hidden))

    def remember(self, encoded: Vectors) -> KeysAndValues:
        heads = self.key_value(encoded).reshape(len(encoded), -1, self.config.head_size)
        return KeysAndValues.of(*jnp.split(heads, 2, axis=1))


class FeedForward(nnx.Module):
    def __init__(self, config: TransformerConfig, rngs: nnx.Rngs) -> None:
        inner, has_bias = config.feedforward_size, config.feedforward_bias
        self.activation, self.gated = config.activation, config.gated
        self.up = Dense.random(config.width, inner * (1 + config.gated), has_bias, rngs)
        self.down = Dense.random(inner, config.width, has_bias, rngs)

    def __call__(self, hidden: Vectors, drop: Dropout) -> Vectors:
        activate, inner = _ACTIVATIONS[self.activation], self.up(hidden)
        if self.gated:
            gate, inner = jnp.split(inner, 2, axis=-1)
            return self.down(drop(activate(gate) * inner))
        return self.down(drop(activate(inner)))


def _to_heads(config: TransformerConfig, heads: int, rngs: nnx.Rngs) -> Dense:
    return Dense.random(config.width, heads * config.head_size, config.query_key_value_bias, rngs)


def _from_heads(config: TransformerConfig, rngs: nnx.Rngs) -> Dense:
    inner = config.heads * config.head_size
    return Dense.random(inner, config.width, config.attention_output_bias, rngs)


def _grouped(config: TransformerConfig, queries: Float[Array, "rows *inner"]) -> Queries:
    scale = config.attention_scale or config.head_size**-0.5
    shape = len(queries), config.key_value_heads, -1, config.head_size
    return scale * queries.reshape(shape).transpose(1, 2, 0, 3)
