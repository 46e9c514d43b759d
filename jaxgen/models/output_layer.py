"""From a model's features to the next token, with a cross-entropy that spares most of the work."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxgen.decoding import platforms
from jaxgen.models.lookup import look_up

_MOST_LOGITS = 1 << 25  # on a CPU


@dataclass(frozen=True)
class OutputLayer:
    """The logits are `features @ table.T + bias`."""

    table: Float[Array, "vocabulary width"]
    bias: Float[Array, " vocabulary"] | None = None

    def logits(self, features: Float[Array, "tokens width"]) -> Float[Array, "tokens vocabulary"]:
        return _product(features, self.table.T) + self._bias

    def log_probs(
        self, features: Float[Array, "tokens width"], targets: Int[Array, " tokens"]
    ) -> tuple[Float[Array, " tokens"], Float[Array, " tokens"]]:
        """Each target's log-probability, and the mean over the vocabulary, for label smoothing.

        Only the normaliser passes over the vocabulary: the target's logit and the mean logit are
        each one short product.
        """
        table, bias = self.table, self._bias
        normaliser = _in_blocks(features, table, bias)
        of_target = _dot(look_up(table, targets), features) + look_up(bias, targets)
        return of_target - normaliser, _dot(table.mean(0), features) + bias.mean() - normaliser

    @property
    def _bias(self) -> Float[Array, " vocabulary"]:
        return jnp.zeros(len(self.table), self.table.dtype) if self.bias is None else self.bias


class NoLayer:
    """In place of an `OutputLayer`, where the features are the logits."""

    @staticmethod
    def logits(features: Array) -> Array:
        return features.astype(jnp.float32)

    @staticmethod
    def log_probs(features: Array, targets: Array) -> tuple[Array, Array]:
        log_probs = jax.nn.log_softmax(features.astype(jnp.float32))
        of_target = jnp.where(jax.nn.one_hot(targets, features.shape[-1], dtype=bool), log_probs, 0)
        # A token that the model rules out takes no part in smoothing.
        return of_target.sum(-1), log_probs.mean(-1, where=log_probs > -1e8)


def _product(left: Array, right: Array) -> Array:
    return jnp.dot(left, right, precision="highest", preferred_element_type=jnp.float32)


def _dot(left: Array, right: Array) -> Array:
    return (left.astype(jnp.float32) * right).sum(-1)


def _in_blocks(features: Array, table: Array, bias: Array) -> Float[Array, " tokens"]:
    """The normaliser. Many logits are never held at once: the gradient computes them again."""
    logits = len(features) * len(table)
    if logits <= _MOST_LOGITS or not platforms.current().is_host:
        return _log_normaliser(features, table, bias)
    count = math.ceil(8 * logits / _MOST_LOGITS)
    filler = -len(table) % count
    tables = jnp.pad(table, [(0, filler), (0, 0)]).reshape(count, -1, table.shape[1])
    biases = jnp.pad(bias, (0, filler), constant_values=-1e30).reshape(count, -1)
    of_block = jax.checkpoint(lambda block: _log_normaliser(features, *block), prevent_cse=False)
    return jax.nn.logsumexp(jax.lax.map(of_block, (tables, biases)), axis=0)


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
