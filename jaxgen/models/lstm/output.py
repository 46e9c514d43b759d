"""The LSTM's softmax, optionally mixed with copying from the source."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from jaxgen.models.lstm.settings import LSTMSettings
from jaxgen.models.output_layer import OutputLayer

_TINY = 1e-30  # keeps the logarithm of a token that cannot be copied finite


class Readout(NamedTuple):
    """All that the next token depends on."""

    features: Float[Array, "*tokens embedding"]
    weights: Float[Array, "*tokens source"]
    source: Int[Array, "*tokens source"]


class Softmax(nnx.Module):
    """Holds no table of token vectors, since that may be the embeddings."""

    def __init__(self, settings: LSTMSettings, vocabulary_size: int, rngs: nnx.Rngs) -> None:
        self.bias = nnx.Param(jnp.zeros(vocabulary_size))
        self.copies = settings.copy_source
        if self.copies:
            self.copy_gate = nnx.Linear(settings.embedding_size, 1, rngs=rngs)

    def with_copies(
        self, logits: Float[Array, " vocabulary"], readout: Readout
    ) -> Float[Array, " vocabulary"]:
        if not self.copies:
            return logits
        copied = jnp.zeros_like(logits).at[readout.source].add(readout.weights)
        return self.mix(readout.features, jax.nn.log_softmax(logits), copied)

    def mix(
        self,
        features: Float[Array, "*#tokens embedding"],
        log_generated: Float[Array, "*tokens"],
        copied: Float[Array, "*tokens"],
    ) -> Float[Array, "*tokens"]:
        gate = jax.nn.sigmoid(self.copy_gate(features)[..., 0].astype(jnp.float32))
        return jnp.log((1 - gate) * jnp.exp(log_generated) + gate * copied + _TINY)


@dataclass(frozen=True)
class CopyingLayer:
    """An `OutputLayer` whose distribution is mixed with the attention over the source."""

    generating: OutputLayer
    softmax: Softmax

    def logits(self, readout: Readout) -> Float[Array, "tokens vocabulary"]:
        return jax.vmap(self.softmax.with_copies)(self.generating.logits(readout.features), readout)

    def log_probs(
        self, readout: Readout, targets: Int[Array, " tokens"]
    ) -> tuple[Float[Array, " tokens"], Float[Array, " tokens"]]:
        """Label smoothing concerns the generated tokens alone."""
        generated, mean = self.generating.log_probs(readout.features, targets)
        copied = readout.weights.sum(-1, where=readout.source == targets[:, None])
        return self.softmax.mix(readout.features, generated, copied), mean
