"""From the decoder's features to the next token: a softmax, optionally mixed with copying."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Float, Int

from jaxgen.models.lookup import look_up
from jaxgen.models.lstm.settings import ModelSettings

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
        matches: Float[Array, "vocabulary"],
        features: Float[Array, "embedding"],
        weights: Float[Array, "source"],
        source: Int[Array, "source"],
    ) -> Float[Array, "vocabulary"]:
        """`matches` are the products of the features with the table's rows."""
        logits = matches + self.bias[...]
        if not self.copies:
            return logits
        copied = jnp.zeros_like(logits).at[source].add(weights)
        return self._mix(features, jax.nn.log_softmax(logits), copied)

    def losses(
        self,
        table: Float[Array, "vocabulary embedding"],
        features: Float[Array, "tokens embedding"],
        copied: Float[Array, " tokens"],
        targets: Int[Array, " tokens"],
        smoothing: Float[ArrayLike, ""],
    ) -> tuple[Float[Array, " tokens"], Float[Array, " tokens"]]:
        """Each token's label-smoothed loss, and its plain negative log-likelihood.

        `copied` is the attention that falls on the target. Only the normaliser passes over the
        vocabulary: the target's logit and the mean logit are each one short product.
        """
        bias = self.bias[...]
        normaliser = _log_normaliser(features, table, bias)
        log_prob = _dot(look_up(table, targets), features) + look_up(bias, targets) - normaliser
        mean_log_prob = _dot(table.mean(0), features) + bias.mean() - normaliser
        if self.copies:
            log_prob = self._mix(features, log_prob, copied)
        return -(1 - smoothing) * log_prob - smoothing * mean_log_prob, -log_prob

    def _mix(
        self,
        features: Float[Array, "*#tokens embedding"],
        log_generated: Float[Array, "*tokens"],
        copied: Float[Array, "*tokens"],
    ) -> Float[Array, "*tokens"]:
        gate = jax.nn.sigmoid(self.copy_gate(features)[..., 0].astype(jnp.float32))
        return jnp.log((1 - gate) * jnp.exp(log_generated) + gate * copied + _TINY)


def _product(left: Array, right: Array) -> Array:
    return jnp.dot(left, right, precision="highest", preferred_element_type=jnp.float32)


def _dot(left: Array, right: Array) -> Array:
    return (left.astype(jnp.float32) * right).sum(-1)


@jax.custom_vjp
def _log_normaliser(features: Array, table: Array, bias: Array) -> Float[Array, " tokens"]:
    """The log-sum-exp of the logits, with a gradient that only reads the largest array.

    Autodiff would scale and transpose all tokens x vocabulary entries; here the small factors are.
    """
    return _forward(features, table, bias)[0]


def _forward(features: Array, table: Array, bias: Array) -> tuple[Array, tuple]:
    logits = _product(features, table.T) + bias
    peak = logits.max(-1)
    masses = jnp.exp(logits - peak[:, None])
    total = masses.sum(-1)
    return peak + jnp.log(total), (features, table, masses.astype(table.dtype), total)


def _backward(saved: tuple, cotangent: Float[Array, " tokens"]) -> tuple[Array, Array, Array]:
    features, table, masses, total = saved
    scale = (cotangent / total)[:, None]
    # The bias is the weight of a feature that is always 1.
    scaled = jnp.concatenate([scale * features, scale], 1).astype(table.dtype)
    of_table = _product(jax.lax.optimization_barrier(scaled.T), masses)
    gradients = scale * _product(masses, table), of_table[:-1].T, of_table[-1]
    return jax.tree.map(lambda gradient: gradient.astype(table.dtype), gradients)


_log_normaliser.defvjp(_forward, _backward)
