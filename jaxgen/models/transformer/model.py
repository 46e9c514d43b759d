"""The Transformer (Vaswani et al. 2017), written for one example. It is a step model."""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from jaxgen.models.dropout import NO_DROPOUT, Dropout
from jaxgen.models.linear import Linear
from jaxgen.models.lookup import look_up
from jaxgen.models.output_layer import OutputLayer
from jaxgen.models.precision import full_precision
from jaxgen.models.transformer.attention import KeysAndValues
from jaxgen.models.transformer.cache import empty_cache
from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.dense import Dense
from jaxgen.models.transformer.stack import Memory, Pass, Stack

# A shared cache's arithmetic grows with the square of the width. Past this, copying costs less.
_WIDEST_SHARED = 128

Caches = tuple[KeysAndValues, ...]
Encoding = Float[Array, "*parts length size"]
"""What is kept of each token: the encoder's vector, or a prompt's keys and values in each layer."""


class State(NamedTuple):
    ancestors: Int[Array, "*rows room"]
    weights: Float[Array, "*rows source"]
    caches: Caches = ()
    """Empty in a beam that shares them."""


class Transformer(nnx.Module):
    """Sources are token ids, padded at the end with negative ones.

    With no encoder, the source is a prompt. All of it is memory, and its last token takes the
    place of `bos_id`.
    """

    pad_id = -1

    def __init__(self, config: TransformerConfig, rngs: nnx.Rngs) -> None:
        self.config, self.max_length = config, config.max_positions or 512
        self.bos_id, self.eos_id, self.eos_ids = config.bos_id, config.eos_ids[0], config.eos_ids
        self.embedding = nnx.Embed(config.vocab_size, config.width, rngs=rngs)
        if config.source_vocab_size:
            self.source_embedding = nnx.Embed(config.source_vocab_size, config.width, rngs=rngs)
        if not config.tied_output:
            self.output_embedding = nnx.Embed(config.vocab_size, config.width, rngs=rngs)
        bias = nnx.Param(jnp.zeros(config.vocab_size)) if config.logit_bias else None
        self.logit_bias = nnx.data(bias)
        if config.encoder_layers or not config.decoder_layers:
            self.encoder = Stack(config, is_decoder=False, rngs=rngs)
        if config.decoder_layers:
            self.decoder = Stack(config, is_decoder=True, rngs=rngs)
        self.output: Linear | None = None

    @property
    def is_language_model(self) -> bool:
        return not hasattr(self, "encoder")

    @property
    def encoding_shape(self) -> tuple[int, ...]:
        """For one token."""
        config = self.config
        of_prompt = config.decoder_layers, 2, config.key_value_heads, config.head_size
        return of_prompt if self.is_language_model else (config.width,)

    @property
    def output_table(self) -> Float[Array, "vocab width"]:
        table = getattr(self, "output_embedding", self.embedding)
        return table.columns[...].T if isinstance(table, _Columns) else table.embedding[...]

    def output_layer(self) -> OutputLayer:
        bias = None if self.logit_bias is None else self.logit_bias[...]
        return OutputLayer(self.output_table, bias)

    def for_decoding(self) -> "Transformer":
        """A copy with each matrix transposed. It holds the output table only as its `output`."""

        def convert(_: tuple, node: object) -> object:
            return Linear(node.weight.get_value(), node.bias) if isinstance(node, Dense) else node

        model = nnx.recursive_map(convert, self)
        if self.config.decoder_layers:
            name = "embedding" if self.config.tied_output else "output_embedding"
            model.output = nnx.data(
                Linear(getattr(self, name).embedding.get_value(), self.logit_bias)
            )
            setattr(model, name, _Columns(model.output.kernel.get_value()))
        return model

    def round_tables(self) -> None:
        """To the type of `output`, in which a search then also keeps its keys and values."""
        for name in ("embedding", "source_embedding", "output_embedding"):
            if self.output and (table := getattr(self, name, None)):
                columns = self.output.kernel.get_value()
                if not isinstance(table, _Columns):
                    columns = table.embedding[...].T.astype(columns.dtype)
                setattr(self, name, _Columns(columns))

    def with_max_length(self, max_length: int) -> "Transformer":
        model = jax.tree.map(lambda leaf: leaf, self)
        model.max_length = max_length
        return model

    def init(self, source: Int[Array, " source"]) -> tuple[Memory, State]:
        caches, (ancestors,) = empty_cache(self.config, 1, self.max_length, self.output_table.dtype)
        return self._memory(source, NO_DROPOUT), State(ancestors, jnp.zeros(source.shape), caches)

    def step(
        self, memory: Memory, state: State, token: Int[Array, ""], position: Int[Array, ""]
    ) -> tuple[Float[Array, " vocab"], State]:
        alone = State(state.ancestors[None], state.weights[None])
        (logits,), caches, new = self.step_beam(memory, state.caches, alone, token[None], position)
        return logits, State(new.ancestors[0], new.weights[0], caches)

    def init_beam(self, memory: Memory, rows: int) -> tuple[Caches, State] | None:
        if rows > _WIDEST_SHARED:
            return None
        caches, ancestors = empty_cache(self.config, rows, self.max_length, self.output_table.dtype)
        return caches, State(ancestors, jnp.zeros((rows, memory.tokens.size)))

    @full_precision
    def step_beam(
        self,
        memory: Memory,
        caches: Caches,
        states: State,
        tokens: Int[Array, " rows"],
        position: Int[Array, ""],
    ) -> tuple[Float[Array, "rows vocab"], Caches, State]:
        tokens, positions, is_new = self._continued(memory, tokens, jnp.full_like(tokens, position))
        own = jnp.where(is_new, jnp.arange(tokens.size), -1).astype(states.ancestors.dtype)
        is_now = jnp.arange(states.ancestors.shape[1]) == position
        ancestors = jnp.where(is_now, own[:, None], states.ancestors)
        embedded = _embed(self.embedding, tokens)
        one_step = self.decoder.one_step(position, ancestors)
        hidden, caches, weights = self.decoder(embedded, positions, one_step, memory, caches)
        logits = self.logits_of(hidden * self.config.output_scale)
        return logits, caches, State(ancestors, weights)  # type: ignore[arg-type]

    @full_precision
    def logits_of(self, features: Float[Array, "rows width"]) -> Float[Array, "rows vocab"]:
        return (self.output or self.output_layer().logits)(features)

    def prompt_tokens(self, source: Int[Array, " source"]) -> Int[Array, " prompt"]:
        return source if self.is_language_model else jnp.array([self.bos_id])

    def attention(self, memory: Memory, state: State) -> Float[Array, " source"]:
        """The last layer's weights over the source, averaged over its heads."""
        return state.weights

    @full_precision
    def features(
        self,
        source: Int[Array, " source"],
        previous: Int[Array, " target"],
        drop: Dropout = NO_DROPOUT,
    ) -> Float[Array, "target width"]:
        """Teacher forcing: what the output layer gets after each of the `previous` tokens."""
        return self.features_of(self._memory(source, drop.fork(0)), previous, drop)

    @full_precision
    def features_of(
        self, memory: Memory, previous: Int[Array, " target"], drop: Dropout = NO_DROPOUT
    ) -> Float[Array, "target width"]:
        tokens, positions, is_new = self._continued(memory, previous, jnp.arange(previous.size))
        embedded = _embed(self.embedding, tokens)
        whole = self.decoder.whole_sequence(jnp.where(is_new, 0, -1))
        hidden = self.decoder(embedded, positions, whole, memory, drop=drop.fork(1)).hidden
        return drop.fork(2)(hidden) * self.config.output_scale

    @full_precision
    def encode(
        self, tokens: Int[Array, " length"], positions: Int[Array, " length"], texts: Array
    ) -> Encoding:
        """Sources that lie end to end. `texts` numbers the one that each token belongs to."""
        found = self._read(tokens, positions, texts, NO_DROPOUT, in_parts=True)
        return _stacked(found.keys_and_values) if self.is_language_model else found.hidden

    @full_precision
    def memory_of(self, source: Int[Array, " source"], encoding: Encoding) -> Memory:
        if self.is_language_model:
            return self._kept((KeysAndValues(k.mT, v) for k, v in encoding), source)
        layers = (layer.cross_attention.remember(encoding) for layer in self.decoder.layers)
        return self._kept(layers, source)

    def _kept(self, layers: Iterable[KeysAndValues], source: Int[Array, " source"]) -> Memory:
        dtype = self.output_table.dtype
        return Memory(jax.tree.map(lambda part: part.astype(dtype), tuple(layers)), source)

    def _memory(self, source: Int[Array, " source"], drop: Dropout) -> Memory:
        source = jnp.asarray(source)
        found = self._read(source, jnp.arange(source.size), jnp.minimum(source, 0), drop)
        if self.is_language_model:
            return self._kept(found.keys_and_values, source)
        return self.memory_of(source, found.hidden)

    def _read(
        self, tokens: Array, positions: Array, texts: Array, drop: Dropout, in_parts: bool = False
    ) -> Pass:
        stack = self.decoder if self.is_language_model else self.encoder
        embedded = _embed(getattr(self, "source_embedding", self.embedding), tokens)
        return stack(embedded, positions, stack.whole_sequence(texts, in_parts), drop=drop)

    def _continued(
        self, memory: Memory, tokens: Int[Array, " rows"], positions: Int[Array, " rows"]
    ) -> tuple[Array, Array, Array]:
        """The tokens to read, their positions, and which are not in the memory already."""
        if not self.is_language_model:
            return tokens, positions, jnp.ones(tokens.shape, bool)
        last, is_new = jnp.maximum(memory.is_real.sum() - 1, 0), positions > 0
        return jnp.where(is_new, tokens, memory.tokens[last]), last + positions, is_new


class _Columns(nnx.Module):
    """Embeddings in a transposed table, which the output layer may share."""

    def __init__(self, columns: Float[Array, "width vocab"]) -> None:
        self.columns = nnx.Param(columns)


@jax.jit
def _embed(
    table: nnx.Embed | _Columns, tokens: Int[Array, " length"]
) -> Float[Array, "length width"]:
    if isinstance(table, _Columns):
        return table.columns[...][:, jnp.maximum(tokens, 0)].T.astype(jnp.float32)
    return look_up(table.embedding[...], jnp.maximum(tokens, 0))


@jax.jit
def _stacked(layers: Caches) -> Float[Array, "layers 2 heads length size"]:
    return jnp.stack([jnp.stack([keys.mT, values]) for keys, values in layers])
