"""A GRU encoder-decoder with attention, as a model of your own.

jaxgen train multi30k-de-en-short --out runs/gru -s model.kind=examples/gru.py:GRU -s model.size=96
jaxgen generate runs/gru --trust-code
"""

import jax
import jax.numpy as jnp
from flax import nnx


class GRU(nnx.Module):
    """Written for one example and one hypothesis. jaxgen adds the batch and the beam."""

    pad_id, bos_id, eos_id = 0, 1, 2

    def __init__(self, source_size, target_size, rngs, size=128, dropout=0.1):
        self.source_embedding = nnx.Embed(source_size, size, rngs=rngs)
        self.target_embedding = nnx.Embed(target_size, size, rngs=rngs)
        self.encoder = nnx.GRUCell(size, size, rngs=rngs)
        self.decoder = nnx.GRUCell(size, size, rngs=rngs)
        self.readout = nnx.Linear(2 * size, size, rngs=rngs)
        self.dropout = nnx.Dropout(dropout, rngs=rngs)

    def init(self, source):
        """The memory, which stays the same for a source, and the state before the first token."""
        real = source != self.pad_id
        embedded = self.embed(self.source_embedding, source)

        def read(hidden, inputs):
            vector, is_real = inputs
            hidden = jnp.where(is_real, self.encoder(hidden, vector)[0], hidden)
            return hidden, hidden

        start = jnp.zeros_like(embedded[0])
        summary, states = jax.lax.scan(read, start, (embedded, real), reverse=True)
        return (states + embedded, real), summary

    def step(self, memory, state, token, position):
        """The logits of the token after `token`, and the next state."""
        values, real = memory
        state, _ = self.decoder(state, self.embed(self.target_embedding, token))
        weights = jax.nn.softmax(values @ state * state.size**-0.5, where=real)
        features = self.readout(jnp.concatenate([state, weights @ values]))
        return self.target_embedding.attend(self.dropout(features)), state

    def embed(self, table, tokens):
        return self.dropout(table(tokens) * table.features**0.5)
