"""A linear layer whose weight is [outputs, inputs], as published models and embeddings are."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float


class Dense(nnx.Module):
    def __init__(self, weight: Float[Array, "outputs inputs"], bias: Array | None = None) -> None:
        self.weight = nnx.Param(weight)
        self.bias = nnx.data(None if bias is None else nnx.Param(bias))

    @classmethod
    def random(cls, inputs: int, outputs: int, has_bias: bool, rngs: nnx.Rngs) -> "Dense":
        weight = jax.random.normal(rngs.params(), (outputs, inputs)) * inputs**-0.5
        return cls(weight, jnp.zeros(outputs) if has_bias else None)

    def __call__(self, inputs: Float[Array, "rows inputs"]) -> Float[Array, "rows outputs"]:
        outputs = inputs @ self.weight[...].T
        return outputs if self.bias is None else outputs + self.bias[...]
