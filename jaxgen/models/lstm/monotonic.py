"""Hard attention for words: each token comes from one source position, which is summed out.

The positions are the states of a hidden Markov model, as in Wu and Cotterell (2019). Its moves
start out monotonic, but any move can be learned, as German's separable prefixes need.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from jaxgen.models.dropout import NO_DROPOUT, Dropout
from jaxgen.models.lstm.seq2seq import Memory, Seq2Seq, State, scaled
from jaxgen.models.lstm.settings import LSTMSettings
from jaxgen.models.output_layer import NoLayer
from jaxgen.models.precision import full_precision

_NEAR = (0, 1, 2, 3, -1)  # the moves that have a score of their own
_FIRST_SCORES = (0.0, 1.0, -1.0, -2.0, -3.0, -5.0)  # of those, and of a move to anywhere
_OPENING_SCORES = (3.0, 0.0, -1.0, -2.0, -3.0, -3.0)  # The first token likely needs no move.
_FIRST_COPY_SCORE = 2.0
# Multiplying probabilities is faster than adding logarithms. Floors keep the gradients finite.
_LEAST_MOVE, _LEAST_TOKEN = 1e-6, 1e-10

Positions = Float[Array, " source"]


class Moves(NamedTuple):
    """The probability of going from i to j is `(near[j - i, i] + far[i]) * content[j]`."""

    near: Float[Array, "moves source"]
    far: Positions
    content: Positions

    def after(self, last: Positions) -> Positions:
        """The next position's distribution, from any multiple of the last one's."""
        last = last / last.sum()
        arrivals = sum(map(_shifted, last * self.near, _NEAR)) + (last * self.far).sum()
        return arrivals * self.content


class MonotonicSeq2Seq(Seq2Seq):
    """A state's `weights` are the probabilities of each position together with each next token."""

    def _add_readout(self, target_size: int, rngs: nnx.Rngs) -> None:
        embedding, hidden = self.settings.embedding_size, self.settings.hidden_size
        self.readout = nnx.Linear(hidden + embedding, embedding, rngs=rngs)
        self.choices = nnx.Embed(len(_FIRST_SCORES) + 1, embedding, rngs=rngs)  # moves, and copying

    def for_decoding(self) -> "MonotonicSeq2Seq":
        return self

    def init(self, source: Int[Array, " source"]) -> tuple[Memory, State]:
        memory, state = super().init(source)
        at_start = jax.nn.one_hot(0, source.size)[:, None] * jnp.ones(len(self._output_table))
        return memory, state._replace(weights=at_start)

    @full_precision
    def step(
        self, memory: Memory, state: State, token: Int[Array, ""], position: Int[Array, ""]
    ) -> tuple[Float[Array, " vocabulary"], State]:
        embedded = scaled(self._target_table[token])
        state, hidden = self._recur(state, self.decoder[0].project(embedded), NO_DROPOUT)
        emissions, moves = self._score(memory, self.query_norm(hidden), embedded, token)
        joint = moves.after(state.weights[:, token])[:, None] * emissions
        return jnp.log(joint.sum(0)), state._replace(weights=joint)

    def attention(self, memory: Memory, state: State) -> Positions:
        return state.weights.sum(1)

    def features(
        self,
        source: Int[Array, " source"],
        previous: Int[Array, " target"],
        drop: Dropout = NO_DROPOUT,
    ) -> Float[Array, "target vocabulary"]:
        """Log-probabilities, by the forward algorithm."""
        memory, state, embedded = self._read_pair(source, previous, drop)

        def recur(state: State, inputs: tuple[Array, Array]) -> tuple[State, Array]:
            return self._recur(state, inputs[0], drop.fork(2).fork(inputs[1]))

        def advance(last: Positions, inputs: tuple[Moves, Positions]) -> tuple[Array, Array]:
            positions = inputs[0].after(last)
            return positions * inputs[1], positions

        inputs = self.decoder[0].project(embedded), jnp.arange(previous.size)
        queries = drop.fork(3)(self.query_norm(jax.lax.scan(recur, state, inputs)[1]))
        emissions, moves = jax.vmap(self._score, (None, 0, 0, 0))(
            memory, queries, embedded, previous
        )
        is_next = jax.nn.one_hot(jnp.roll(previous, -1), emissions.shape[-1], dtype=bool)
        of_next = emissions.sum(-1, where=is_next[:, None])
        _, positions = jax.lax.scan(advance, jax.nn.one_hot(0, source.size), (moves, of_next))
        return jnp.log((positions[:, :, None] * emissions).sum(1))

    def output_layer(self) -> type[NoLayer]:  # type: ignore[override]
        return NoLayer

    def _score(
        self,
        memory: Memory,
        query: Float[Array, " hidden"],
        embedded: Float[Array, " embedding"],
        token: Int[Array, ""],
    ) -> tuple[Float[Array, "source vocabulary"], Moves]:
        """For each position, the next token if it is there, and the moves if it was there."""
        assert memory.annotations
        pairs = memory.annotations.values + self.readout(jnp.concatenate([query, embedded]))
        table = jnp.concatenate([self.choices.embedding[...], self._output_table])
        scores = (jax.nn.relu(pairs) @ table.T).astype(jnp.float32)
        moves, copying, logits = jnp.split(scores, [len(_FIRST_SCORES), len(_FIRST_SCORES) + 1], 1)
        if self.settings.copy_source:
            logits += (copying + _FIRST_COPY_SCORE) * jax.nn.one_hot(memory.source, logits.shape[1])
        content = self.attend.weights(memory.annotations, query)
        content = jnp.where(memory.annotations.real, content + _LEAST_MOVE, 0)
        bias = jnp.where(token == self.bos_id, jnp.array(_OPENING_SCORES), jnp.array(_FIRST_SCORES))
        chances = jax.nn.softmax(moves + bias).T
        near, far = chances[:-1], chances[-1] + _LEAST_MOVE
        total = (near * jnp.stack([_shifted(content, -by) for by in _NEAR])).sum(0)
        total += far * content.sum()
        return jax.nn.softmax(logits) + _LEAST_TOKEN, Moves(near / total, far / total, content)


def new_lstm(settings: LSTMSettings, source_size: int, target_size: int, rngs: nnx.Rngs) -> Seq2Seq:
    kind = MonotonicSeq2Seq if settings.attention == "monotonic" else Seq2Seq
    return kind(settings, source_size, target_size, rngs)


def _shifted(values: Positions, by: int) -> Positions:
    return jnp.pad(values, (max(by, 0), max(-by, 0)))[max(-by, 0) :][: values.size]
