"""Matrix products in 8-bit integers, for decoding. They are approximate, and never the default."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int8

Model = TypeVar("Model")


class Int8Linear(nnx.Module):
    """Each output's weights have a scale of their own, and so has each vector of inputs.

    So no line's output depends on the others in its batch.
    """

    def __init__(self, layer: Any) -> None:
        self.kernel, self.scales = map(nnx.Param, _rounded(layer.kernel[...], axis=0))
        self.bias = getattr(layer, "bias", None)

    def __call__(self, inputs: Float[Array, "*length inputs"]) -> Float[Array, "*length outputs"]:
        rounded, scale = _rounded(inputs, axis=-1)
        sums = jnp.dot(rounded, self.kernel[...], preferred_element_type=jnp.int32)
        outputs = sums * scale * self.scales[0]
        return outputs if self.bias is None else outputs + self.bias[...]


def in_int8(model: Model) -> Model:
    """A copy in which every layer with a `kernel` is an `Int8Linear`."""
    return nnx.recursive_map(
        lambda _, node: Int8Linear(node) if hasattr(node, "kernel") else node, model
    )


@jax.jit(static_argnames="axis")
def _rounded(
    values: Float[Array, "..."], axis: int
) -> tuple[Int8[Array, "..."], Float[Array, "..."]]:
    scale = jnp.maximum(jnp.abs(values).max(axis, keepdims=True) / 127, 1e-30)
    return jnp.round(values / scale).astype(jnp.int8), scale
