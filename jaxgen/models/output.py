"""From the decoder's features to the next token: a softmax, optionally mixed with copying."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Float, Int

from jaxgen.models.settings import ModelSettings

_TINY = 1e-30  # keeps the logarithm of a token that cannot be copied finite


class Output(nnx.Module):
    """Takes its table of token vectors as an argument, since that may be the embeddings."""

    def __init__(self, settings: ModelSettings, vocabulary_size: int, rngs: nnx.Rngs) -> None:
        self.bias = nnx.Param(jnp.zeros(vocabulary_size))
        self.copies = settings.copy_source
        if self.copies:
            self.copy_gate = nnx.Linear(settings.embedding_size, 1, rngs=rngs)

    def logits(
        self,
        table: Float[Array, "vocabulary embedding"],
        features: Float[Array, "embedding"],
        weights: Float[Array, "source"],
        source: Int[Array, "source"],
    ) -> Float[Array, "vocabulary"]:
        logits = self._generate(table, features)
        if not self.copies:
            return logits
        copied = jnp.zeros_like(logits).at[source].add(weights)
        return self._mix(features, jax.nn.log_softmax(logits), copied)

    def loss(
        self,
        table: Float[Array, "vocabulary embedding"],
        features: Float[Array, "embedding"],
        weights: Float[Array, "source"],
        source: Int[Array, "source"],
        target: Int[Array, ""],
        smoothing: Float[ArrayLike, ""],
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """The label-smoothed loss and the plain negative log-likelihood of one token.

        Only the normaliser passes over the vocabulary: the target's logit and the mean logit are
        linear in the table, so each is one short product.
        """
        bias = self.bias[...]
        normaliser = jax.nn.logsumexp(self._generate(table, features))
        log_prob = _product(table[target], features) + bias[target] - normaliser
        mean_log_prob = _product(table.mean(0), features) + bias.mean() - normaliser
        if self.copies:
            log_prob = self._mix(features, log_prob, weights.sum(where=source == target))
        return -(1 - smoothing) * log_prob - smoothing * mean_log_prob, -log_prob

    def _generate(
        self, table: Float[Array, "vocabulary embedding"], features: Float[Array, "embedding"]
    ) -> Float[Array, "vocabulary"]:
        return _product(features, table.T) + self.bias[...]

    def _mix(
        self,
        features: Float[Array, "embedding"],
        log_generated: Float[Array, "*tokens"],
        copied: Float[Array, "*tokens"],
    ) -> Float[Array, "*tokens"]:
        gate = jax.nn.sigmoid(self.copy_gate(features)[0].astype(jnp.float32))
        return jnp.log((1 - gate) * jnp.exp(log_generated) + gate * copied + _TINY)


def _product(left: Array, right: Array) -> Array:
    return jnp.dot(left, right, preferred_element_type=jnp.float32)
