"""Dot, bilinear and additive attention. All that depends on the source alone is done once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from jaxgen.models.dropout import Dropout
from jaxgen.models.lstm.settings import LSTMSettings


class Annotations(NamedTuple):
    keys: Float[Array, "source hidden"]
    values: Float[Array, "source embedding"]
    real: Bool[Array, "source"]


class Attention(nnx.Module):
    def __init__(self, settings: LSTMSettings, rngs: nnx.Rngs) -> None:
        hidden, embedding = settings.hidden_size, settings.embedding_size
        self.kind = settings.attention
        self.norm = nnx.RMSNorm(hidden, rngs=rngs)
        self.value = nnx.Linear(hidden + embedding, embedding, use_bias=False, rngs=rngs)
        if self.kind != "dot":
            self.key = nnx.Linear(hidden + embedding, hidden, use_bias=False, rngs=rngs)
        if self.kind == "additive":
            self.query = nnx.Linear(hidden, hidden, rngs=rngs)
            self.energy = nnx.Linear(hidden, 1, use_bias=False, rngs=rngs)

    def annotate(
        self,
        states: Float[Array, "source hidden"],
        embedded: Float[Array, "source embedding"],
        real: Bool[Array, "source"],
        drop: Dropout,
    ) -> Annotations:
        # The embeddings ride along, so that a word's translation need not pass through the LSTM.
        states = drop(self.norm(states))
        joined = jnp.concatenate([states, embedded], -1)
        keys = states if self.kind == "dot" else self.key(joined)
        return Annotations(keys, self.value(joined), real)

    def weights(self, source: Annotations, query: Float[Array, "hidden"]) -> Float[Array, "source"]:
        if self.kind == "additive":
            energies = self.energy(jnp.tanh(source.keys + self.query(query)))[:, 0]
        else:
            energies = source.keys @ query * query.size**-0.5
        # Finite, so that a filler row with no real position gives no NaN.
        lowest = jnp.finfo(jnp.float32).min
        return jax.nn.softmax(jnp.where(source.real, energies.astype(jnp.float32), lowest))
