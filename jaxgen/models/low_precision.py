"""Matrix products of rounded operands, for decoding. They are approximate, and never the default.

Only the operands are rounded: sums, and all between the products, stay in float32. On an
accelerator, where memory is scarce, bfloat16 also holds a Transformer's tables, keys and values.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int8

from jaxgen.decoding import platforms
from jaxgen.models.transformer.model import Transformer


class Bfloat16Linear(nnx.Module):
    def __init__(self, kernel: Float[Array, "inputs outputs"], bias: Any) -> None:
        self.kernel, self.bias = nnx.Param(kernel.astype(jnp.bfloat16)), bias

    def __call__(self, inputs: Float[Array, "*length inputs"]) -> Float[Array, "*length outputs"]:
        operands = inputs.astype(jnp.bfloat16), self.kernel[...]
        outputs = jnp.dot(*operands, precision="default", preferred_element_type=jnp.float32)
        return outputs if self.bias is None else outputs + self.bias[...]


class Int8Linear(nnx.Module):
    """Each output's weights have a scale of their own, and so has each vector of inputs.

    So no line's output depends on the others in its batch.
    """

    def __init__(self, kernel: Float[Array, "inputs outputs"], bias: Any) -> None:
        self.kernel, self.scales = map(nnx.Param, _rounded(kernel, axis=0))
        self.bias = bias

    def __call__(self, inputs: Float[Array, "*length inputs"]) -> Float[Array, "*length outputs"]:
        rounded, scale = _rounded(inputs, axis=-1)
        sums = jnp.dot(rounded, self.kernel[...], preferred_element_type=jnp.int32)
        outputs = sums * scale * self.scales[0]
        return outputs if self.bias is None else outputs + self.bias[...]


_LAYERS = {"bfloat16": Bfloat16Linear, "int8": Int8Linear}


def in_precision[Model](model: Model, precision: str) -> Model:
    """The model, with every linear layer in `float32`, `bfloat16` or `int8`."""
    rounds_tables = precision == "bfloat16" and not platforms.current().is_host

    def convert(_: Any, node: Any) -> Any:
        if getattr(getattr(node, "kernel", None), "ndim", None) == 2:
            return _LAYERS[precision](node.kernel[...], getattr(node, "bias", None))
        if rounds_tables and isinstance(node, Transformer):
            node.round_tables()
        return node

    return model if precision == "float32" else nnx.recursive_map(convert, model)


@jax.jit(static_argnames="axis")
def _rounded(
    values: Float[Array, "..."], axis: int
) -> tuple[Int8[Array, "..."], Float[Array, "..."]]:
    scale = jnp.maximum(jnp.abs(values).max(axis, keepdims=True) / 127, 1e-30)
    return jnp.round(values / scale).astype(jnp.int8), scale
