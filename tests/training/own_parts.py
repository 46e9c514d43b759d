"""Parts as a user might write them, with what a trainer could get wrong."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxgen.models.output_layer import OutputLayer
from jaxgen.training.losses import Loss


class Mixed(nnx.Module):
    """Flax's RNN and dropout, a fast path, a bare parameter, and arrays that are not trained."""

    pad_id, bos_id, eos_id = 0, 1, 2

    def __init__(self, source_size, target_size, rngs, size=8, gain: float = 1.0, label="a"):
        self.source_table = nnx.Embed(source_size, size, rngs=rngs)
        self.target_table = nnx.Embed(target_size, size, rngs=rngs)
        self.encoder = nnx.RNN(nnx.SimpleCell(size, size, rngs=rngs), rngs=rngs)
        self.mix = nnx.Linear(size, size, rngs=rngs)
        self.gain = nnx.Param(jnp.full(size, gain))
        self.places = jnp.sin(np.arange(64 * size)).reshape(64, size)
        self.order = nnx.Variable(jnp.arange(size)[::-1])
        self.dropout = nnx.Dropout(0.2, rngs=rngs)
        self.label = label

    def init(self, source):
        states = self.encoder(self.source_table(source)[None])[0]
        return states.mean(0, where=(source != self.pad_id)[:, None]), ()

    def step(self, memory, state, token, position):
        return self.target_table.attend(self._features(memory, token, position)), state

    def features(self, source, previous, drop):
        return drop(self._features(self.init(source)[0], previous, jnp.arange(previous.size)))

    def output_layer(self):
        return OutputLayer(self.target_table.embedding[...])

    def _features(self, memory, token, position):
        hidden = memory + self.target_table(token) + self.places[position]
        return self.dropout(self.gain[...] * jnp.tanh(self.mix(hidden))[..., self.order[...]])


class Noisy(Loss):
    """Draws from its keys, and logs a term for each pair."""

    weight: float = 0.1
    draws: int = 2

    def __call__(self, batch):
        noise = jax.vmap(lambda key: jax.random.uniform(key, (self.draws,)).mean())(batch.keys)
        scale = 1 + self.weight * noise[:, None]
        return scale * batch.cross_entropy(), {"noise": noise, "length": batch.lengths}


def brevity(outputs, references, sources):
    return [len(source.split()) for source in sources]
