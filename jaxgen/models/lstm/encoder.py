"""A stack of LSTMs that reads the source in one direction or in both."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from jaxgen.models.dropout import Dropout
from jaxgen.models.lstm.cell import LSTM, Carry
from jaxgen.models.lstm.settings import LSTMSettings


class Encoder(nnx.Module):
    def __init__(self, settings: LSTMSettings, rngs: nnx.Rngs) -> None:
        # Reading a reversed source is reading backward, which leaves every position in its place.
        first = settings.reverse_source
        self.backward = (first, not first) if settings.bidirectional else (first,)
        self.size = settings.hidden_size // len(self.backward)
        input_sizes = [settings.embedding_size] + [settings.hidden_size] * (settings.layers - 1)
        self.layers = nnx.List(
            nnx.List(LSTM(input_size, self.size, rngs) for _ in self.backward)
            for input_size in input_sizes
        )
        self.starts_from_sum = settings.first_state == "embedding-sum"
        if self.starts_from_sum and settings.embedding_size != self.size:
            self.resize_sum = nnx.Linear(settings.embedding_size, self.size, rngs=rngs)

    def __call__(
        self, embedded: Float[Array, "length embedding"], real: Bool[Array, "length"], drop: Dropout
    ) -> tuple[Float[Array, "length hidden"], tuple[Carry, ...]]:
        """The top layer's states, and each layer's summary: its directions' last carries joined."""
        start = self._start(embedded, real)
        states, summaries = embedded, []
        for depth, layer in enumerate(self.layers):
            inputs = drop.fork(depth)(states) if depth else states
            readings = [
                lstm.read(start, inputs, real, backward=backward)
                for lstm, backward in zip(layer, self.backward, strict=True)
            ]
            summary, read = jax.tree.map(lambda *halves: jnp.concatenate(halves, -1), *readings)
            states = states + read if depth else read
            summaries.append(summary)
        return states, tuple(summaries)

    def _start(
        self, embedded: Float[Array, "length embedding"], real: Bool[Array, "length"]
    ) -> Carry:
        zero = jnp.zeros(self.size, jnp.float32)
        if not self.starts_from_sum:
            return Carry(zero.astype(embedded.dtype), zero)
        total = embedded.sum(0, where=real[:, None])
        return Carry(total if total.size == self.size else self.resize_sum(total), zero)
