"""The LSTM encoder-decoder, written for one example. It is a step model for `jaxgen.decoding`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from jaxgen.models.dropout import NO_DROPOUT, Dropout
from jaxgen.models.linear import Linear
from jaxgen.models.lookup import look_up
from jaxgen.models.lstm.attention import Annotations, Attention
from jaxgen.models.lstm.cell import LSTM, Carry
from jaxgen.models.lstm.encoder import Encoder
from jaxgen.models.lstm.output import CopyingLayer, Readout, Softmax
from jaxgen.models.lstm.settings import LSTMSettings
from jaxgen.models.output_layer import OutputLayer
from jaxgen.models.precision import full_precision

# Entries in the table of each token's gates. With more tokens, the output layer is nearly all the
# work, and the table would cost more to build than it saves.
_MOST_PROJECTED = 1 << 24


class Memory(NamedTuple):
    source: Int[Array, "source"]
    annotations: Annotations | None


class State(NamedTuple):
    carries: tuple[Carry, ...]
    features: Float[Array, "embedding"]
    weights: Float[Array, "source"]


class Seq2Seq(nnx.Module):
    """Sources are token ids, padded at the end with `pad_id`."""

    pad_id, bos_id, eos_id = 0, 1, 2

    def __init__(
        self, settings: LSTMSettings, source_size: int, target_size: int, rngs: nnx.Rngs
    ) -> None:
        embedding, hidden = settings.embedding_size, settings.hidden_size

        def table(rows: int) -> nnx.Embed:
            return nnx.Embed(rows, embedding, rngs=rngs)

        self.settings = settings
        self.target_embedding = table(target_size)
        if settings.embeddings == "separate":
            self.source_embedding = table(source_size)
        if not settings.tied_output:
            self.output_embedding = table(target_size)
        self.encoder = Encoder(settings, rngs)
        input_sizes = [embedding] + [hidden] * (settings.layers - 1)
        self.decoder = nnx.List(LSTM(size, hidden, rngs) for size in input_sizes)
        if settings.input_feeding:
            self.feed = nnx.Linear(embedding, 4 * hidden, use_bias=False, rngs=rngs)
        if settings.attention != "none":
            self.attend = Attention(settings, rngs)
            self.query_norm = nnx.RMSNorm(hidden, rngs=rngs)
        self._add_readout(target_size, rngs)
        self.projected: nnx.Param | None = None
        self.match: Linear | None = None

    def _add_readout(self, target_size: int, rngs: nnx.Rngs) -> None:
        settings = self.settings
        self.readout = nnx.Linear(settings.hidden_size, settings.embedding_size, rngs=rngs)
        if settings.attention != "none":
            self.feature_norm = nnx.RMSNorm(settings.embedding_size, rngs=rngs)
        self.output = Softmax(settings, target_size, rngs)

    @staticmethod
    def draw_weights(shapes: Mapping[str, tuple[int, ...]], seed: int) -> dict[str, np.ndarray]:
        """With NumPy: Flax's initialisers would add seconds of compiling to each start."""
        random = np.random.default_rng(seed)

        def draw(name: str, shape: tuple[int, ...]) -> np.ndarray:
            if len(shape) == 1:
                return np.full(shape, name.endswith("scale"), np.float32)
            fan_in = shape[1] if name.endswith("embedding") else shape[0]
            return random.standard_normal(shape, np.float32) * fan_in**-0.5

        return {name: draw(name, shape) for name, shape in sorted(shapes.items())}

    def embeddings(self) -> tuple[nnx.Embed, nnx.Embed]:
        """Of the source and of the target."""
        return getattr(self, "source_embedding", self.target_embedding), self.target_embedding

    def for_decoding(self) -> "Seq2Seq":
        """A copy with products worked out in advance, which training would leave out of date."""
        model, tokens = nnx.clone(self), np.arange(len(self._target_table))
        model.match = nnx.data(Linear(np.asarray(self._output_table)))
        if tokens.size * 4 * self.settings.hidden_size <= _MOST_PROJECTED:
            model.projected = nnx.data(nnx.Param(jax.jit(Seq2Seq._project)(self, tokens)))
        return model

    @full_precision
    def init(self, source: Int[Array, "source"]) -> tuple[Memory, State]:
        return self._encode(source, self._source_table[source], NO_DROPOUT)

    @full_precision
    def step(
        self, memory: Memory, state: State, token: Int[Array, ""], position: Int[Array, ""]
    ) -> tuple[Float[Array, "vocabulary"], State]:
        projected = self._project(token) if self.projected is None else self.projected[token]
        state, hidden = self._recur(state, projected, NO_DROPOUT)
        features, weights = self._look(memory, hidden, NO_DROPOUT)
        matches = features @ self._output_table.T if self.match is None else self.match(features)
        readout = Readout(features, weights, memory.source)
        logits = self.output.with_copies(matches + self.output.bias[...], readout)
        return logits, State(state.carries, features, weights)

    def attention(self, memory: Memory, state: State) -> Float[Array, "source"] | None:
        """The last step's weights over the source. The plain form has none."""
        return None if self.settings.attention == "none" else state.weights

    def features(
        self,
        source: Int[Array, "source"],
        previous: Int[Array, "target"],
        drop: Dropout = NO_DROPOUT,
    ) -> Float[Array, "target embedding"] | Readout:
        """What the output layer reads at every position, with the products outside the scan."""
        memory, state, embedded = self._read_pair(source, previous, drop)
        projected = self.decoder[0].project(embedded)
        positions = jnp.arange(previous.size)

        def look(hidden: Array, position: Array) -> tuple[Array, Array]:
            return self._look(memory, hidden, drop.fork(2).fork(position))

        def advance(state: State, inputs: tuple[Array, Array]) -> tuple[State, Any]:
            projected, position = inputs
            state, hidden = self._recur(state, projected, drop.fork(3).fork(position))
            if not self.settings.input_feeding:
                return state, hidden
            features, weights = look(hidden, position)
            return state._replace(features=features), (features, weights)

        _, outputs = jax.lax.scan(advance, state, (projected, positions))
        # Without input feeding, attention waits for the scan and then covers all positions at once.
        features, weights = (
            outputs if self.settings.input_feeding else jax.vmap(look)(outputs, positions)
        )
        features = drop.fork(4)(features)
        if not self.output.copies:
            return features
        return Readout(features, weights, jnp.broadcast_to(source, weights.shape))

    def output_layer(self) -> OutputLayer | CopyingLayer:
        layer = OutputLayer(self._output_table, self.output.bias[...])
        return CopyingLayer(layer, self.output) if self.output.copies else layer

    @full_precision
    def _project(self, token: Int[Array, "*tokens"]) -> Float[Array, "*tokens 4*hidden"]:
        return self.decoder[0].project(scaled(self._target_table[token]))

    def _read_pair(
        self, source: Int[Array, "source"], previous: Int[Array, "target"], drop: Dropout
    ) -> tuple[Memory, State, Float[Array, "target embedding"]]:
        memory, state = self._encode(source, look_up(self._source_table, source), drop.fork(0))
        return memory, state, drop.fork(1)(scaled(look_up(self._target_table, previous)))

    def _encode(
        self, source: Int[Array, "source"], rows: Float[Array, "source embedding"], drop: Dropout
    ) -> tuple[Memory, State]:
        real = source != self.pad_id
        embedded = drop.fork(0)(scaled(rows))
        states, summaries = self.encoder(embedded, real, drop.fork(1))
        annotations = None
        if self.settings.attention != "none":
            annotations = self.attend.annotate(states, embedded, real, drop.fork(2))
        state = State(summaries, jnp.zeros_like(embedded[0]), jnp.zeros(source.shape))
        return Memory(source, annotations), state

    def _recur(
        self, state: State, projected: Float[Array, "4*hidden"], drop: Dropout
    ) -> tuple[State, Float[Array, "hidden"]]:
        """One position through the decoder's LSTMs."""
        if self.settings.input_feeding:
            projected += self.feed(state.features)
        carries = [self.decoder[0].step(state.carries[0], projected)]
        hidden = carries[0].hidden
        for depth in range(1, self.settings.layers):
            lstm = self.decoder[depth]
            carries.append(lstm.step(state.carries[depth], lstm.project(drop.fork(depth)(hidden))))
            hidden += carries[-1].hidden
        return state._replace(carries=tuple(carries)), hidden

    def _look(
        self, memory: Memory, hidden: Float[Array, "hidden"], drop: Dropout
    ) -> tuple[Float[Array, "embedding"], Float[Array, "source"]]:
        """Joins the decoder's state to what it attends to."""
        if memory.annotations is None:
            return self.readout(drop(hidden)), jnp.zeros(memory.source.shape)
        query = self.query_norm(hidden)
        weights = self.attend.weights(memory.annotations, query)
        context = weights.astype(query.dtype) @ memory.annotations.values
        return self.feature_norm(self.readout(drop(query)) + context), weights

    @property
    def _source_table(self) -> Float[Array, "vocabulary embedding"]:
        return self.embeddings()[0].embedding[...]

    @property
    def _target_table(self) -> Float[Array, "vocabulary embedding"]:
        return self.target_embedding.embedding[...]

    @property
    def _output_table(self) -> Float[Array, "vocabulary embedding"]:
        return getattr(self, "output_embedding", self.target_embedding).embedding[...]


def scaled(rows: Float[Array, "*length embedding"]) -> Float[Array, "*length embedding"]:
    # A table's rows have about unit norm, which suits the output layer; LSTMs want unit entries.
    return rows * rows.shape[-1] ** 0.5
