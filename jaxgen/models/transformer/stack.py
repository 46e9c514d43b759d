"""An encoder or a decoder: positions, and then layers.

Each stage has a `jit` of its own, so that a stack also runs well outside one.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxgen.models.dropout import NO_DROPOUT, Dropout
from jaxgen.models.lookup import look_up
from jaxgen.models.transformer import positions as encodings
from jaxgen.models.transformer.attention import KeysAndValues, WholeSequence
from jaxgen.models.transformer.cache import OneStep
from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.layers import Context, Layer, Vectors, make_norm


class Memory(NamedTuple):
    """A source or a prompt, as each of the decoder's layers sees it."""

    layers: tuple[KeysAndValues, ...]
    tokens: Int[Array, " source"]

    @property
    def is_real(self) -> Bool[Array, " source"]:
        return self.tokens >= 0


class Pass(NamedTuple):
    hidden: Vectors
    keys_and_values: tuple[KeysAndValues, ...]
    weights: Float[Array, "rows source"] | None
    """The last layer's, over the memory."""


class Stack(nnx.Module):
    def __init__(self, config: TransformerConfig, is_decoder: bool, rngs: nnx.Rngs) -> None:
        self.config, self.is_causal = config, is_decoder
        if config.positions == "learned":
            rows = (config.max_positions or 0) + config.position_offset
            self.positions = nnx.Embed(rows, config.width, rngs=rngs)
        elif config.positions == "relative":
            self.positions = nnx.Embed(config.relative_buckets, config.heads, rngs=rngs)
        if config.embedding_norm:
            self.embedding_norm = make_norm(config, config.width, rngs)
        depth = config.decoder_layers if is_decoder else config.encoder_layers
        has_cross_attention = is_decoder and config.encoder_layers > 0
        self.layers = nnx.List(Layer(config, has_cross_attention, rngs) for _ in range(depth))
        if config.pre_norm:
            self.final_norm = make_norm(config, config.width, rngs)

    def whole_sequence(self, texts: Int[Array, " length"], in_parts: bool = False) -> WholeSequence:
        return WholeSequence(
            texts=texts, is_causal=self.is_causal, by_offset=self._by_offset(), in_parts=in_parts
        )

    def one_step(self, position: Int[Array, ""], ancestors: Int[Array, "rows room"]) -> OneStep:
        return OneStep(position=position, ancestors=ancestors, by_offset=self._by_offset())

    def __call__(
        self,
        embedded: Vectors,
        positions: Int[Array, " rows"],
        self_attend: WholeSequence | OneStep,
        memory: Memory | None = None,
        caches: Sequence[KeysAndValues] = (),
        drop: Dropout = NO_DROPOUT,
    ) -> Pass:
        hidden, rotation = self._placed(embedded, positions)
        hidden, kept, weights = drop.fork(0)(hidden), [], None
        context = Context(self_attend, rotation, None if memory is None else memory.is_real)
        layers = itertools.zip_longest(self.layers, memory.layers if memory else (), caches)
        for depth, (layer, source, cache) in enumerate(layers, 1):
            hidden, cache, weights = layer(hidden, context, source, cache, drop.fork(depth))
            kept.append(cache)
        if self.config.pre_norm:
            hidden = _normalised(self.final_norm, hidden)
        return Pass(hidden, tuple(kept), weights)

    @jax.jit
    def _placed(
        self, embedded: Vectors, positions: Int[Array, " rows"]
    ) -> tuple[Vectors, encodings.Rotation | None]:
        config = self.config
        hidden, shifted = embedded * config.embedding_scale, positions + config.position_offset
        if config.positions == "learned":
            hidden += look_up(self.positions.embedding[...], shifted)
        elif config.positions == "sinusoidal":
            hidden += encodings.sinusoids(config, shifted).astype(hidden.dtype)
        if config.embedding_norm:
            hidden = self.embedding_norm(hidden)
        is_rotary = config.positions == "rotary"
        return hidden, encodings.rotation(config, positions) if is_rotary else None

    @jax.jit
    def _by_offset(self) -> Float[Array, "offsets heads"] | None:
        if self.config.positions != "relative":
            return None
        return encodings.bias_by_offset(self.config, self.positions.embedding[...], self.is_causal)


@jax.jit
def _normalised(norm: nnx.LayerNorm | nnx.RMSNorm, hidden: Vectors) -> Vectors:
    return norm(hidden)
